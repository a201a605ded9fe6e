#pragma once

#include "driver/context.hpp"
#include "files/chain.hpp"
#include "files/file_batch.hpp"

namespace gridgemm::detail {

/// The inputs of a job on files: opened, found to fit together, and set to deliver one type.
class FileInputs {
 public:
  /// Collective. It frees what the context kept from earlier jobs, and throws bad input on all ranks.
  /// An `update` is from begin_update(). It gives its result the order of what that replaces, if it
  /// `keeps_order`. With factors `between` a and b, the one batch has only a chain's ends, c and result.
  FileInputs(Context& context, const FileProduct& job, bool with_result,
             std::shared_ptr<const io::Update> update = {}, bool keeps_order = true,
             std::span<const ChainFactor> between = {});

  /// Whether the result replaces an input, or part of one.
  [[nodiscard]] bool in_place() const { return in_place_; }

  /// Whether there are groups, so that the result is one.
  [[nodiscard]] bool grouped() const { return grouped_; }

  /// One for each member, in order of name; or else just one.
  [[nodiscard]] std::span<FileBatch> batches() { return batches_; }
  [[nodiscard]] std::span<const FileBatch> batches() const { return batches_; }

  /// Of a chain, after their ops.
  [[nodiscard]] std::span<const Matrix> factors() const { return factors_; }

  [[nodiscard]] Type type() const { return type_; }

  /// What caches of chunks and lists of rows take of the host's budget.
  [[nodiscard]] Index host_bytes() const { return caches_.get() + masks_.bytes(); }

  [[nodiscard]] const Writing& writing() const { return writing_; }
  [[nodiscard]] std::vector<Outcome::Input> described() const;

  /// Each input's whole name, under its option's.
  [[nodiscard]] PendingOutput::Attributes names() const;

 private:
  using Set = std::optional<InputSet>;

  /// The inputs that were given, but for the result, each with its role. A chain's factors are a1, a2, ...
  [[nodiscard]] std::vector<std::pair<std::string, const Set*>> operands() const;

  void fit_chain(const FileProduct& job, std::span<const ChainFactor> between);
  [[nodiscard]] std::vector<std::string> match_members() const;
  void find_replaced(const Communicator& comm, const FileProduct& job, bool keeps_order);
  void choose_type(const FileProduct& job);

  Reading reading_;
  Writing writing_;
  Set a_;
  Set b_;
  Set c_;
  Set inner_;
  Set rows_;
  Set result_;
  std::vector<Set> between_;
  bool grouped_ = false;
  bool in_place_ = false;
  Type type_ = Type::f64;
  Handle<Index> caches_;
  RowMasks masks_;
  std::vector<FileBatch> batches_;
  std::vector<Matrix> factors_;
};

/// How one input is read under the user's options, with its share of the host's memory as a cache.
/// Collective.
Reading reading_for(Context& context, bool column_major, bool row_major, bool may_narrow);

}  // namespace gridgemm::detail
