#pragma once

#include "io/formats/producer.hpp"
#include "io/hdf5/inspect.hpp"
#include "io/listing.hpp"
#include "io/naming.hpp"

// From a name to the matrices that it means. Nothing here is collective, and a refusal is bad input.

namespace gridgemm::detail::io {

/// A dataset that we read rightly.
struct Found {
  std::shared_ptr<SourceFile> file;
  std::string path;  ///< in that file
  Description matrix;
  Extents extents;  ///< those of `matrix`, but 1x1 for a scalar if its producer has none
  Origin origin;

  /// Then there is no `file` and no `path`.
  [[nodiscard]] bool is_npy() const { return file == nullptr; }
};

class Lookup {
 public:
  Lookup(const fs::path& file, const Reading& reading) : reading_(reading), root_(links_.root(file)) {}

  Variable find(const std::string& path);

  /// Whether anything has that path, even if it is no matrix.
  bool has(const std::string& path) { return walk(path) != nullptr; }

  /// The names in a group that are the user's.
  std::vector<std::string> members(const Variable& group);
  Variable member(const Variable& group, const std::string& name);

  /// Refuses a group.
  Found matrix(const Variable& variable);

  /// The path of the file's only matrix; or, if it has none, of its only vector or stack, or else scalar.
  /// A matrix that is refused counts too, since it may be the one that the user means.
  std::string only_matrix();

  /// What is at `path` and below it, in order of name.
  std::vector<Listed> list(const std::string& path);

  [[nodiscard]] const Links& links() const { return links_; }

 private:
  struct Candidate;

  ObjectPtr walk(const std::string& path);
  ObjectPtr find_object(const std::string& path);
  Found inspect_variable(const Variable& variable) const;
  std::vector<Candidate> candidates(const std::string& path, const ObjectPtr& start);
  static std::string describe(const std::vector<Candidate>& entries);

  Reading reading_;
  Links links_;
  ObjectPtr root_;
};

/// Shows `look` the object of that name, if it can be reached. Only a disk's error is thrown: of any other
/// fault, whoever needs the file says what it is.
void look_into(const MatrixName& name, const std::function<void(const Object&)>& look);

}  // namespace gridgemm::detail::io
