#pragma once

#include "api/broadcast.hpp"
#include "api/context.hpp"

namespace gridgemm::detail {

/// The inputs of a job on files: opened, found to fit together, and set to deliver one type.
class FileInputs {
 public:
  /// Collective. It frees what the context kept from earlier jobs, and throws bad input on all ranks.
  FileInputs(Context& context, const FileProduct& job, bool with_result);

  /// Whether there are groups, so that the result is one.
  [[nodiscard]] bool grouped() const { return grouped_; }

  /// One for each member, in order of name; or else just one.
  [[nodiscard]] std::span<FileBatch> batches() { return batches_; }
  [[nodiscard]] std::span<const FileBatch> batches() const { return batches_; }

  [[nodiscard]] Type type() const { return type_; }

  /// What caches of chunks and lists of rows take of the host's ledger.
  [[nodiscard]] Index host_bytes() const { return caches_.get() + masks_.bytes(); }

  [[nodiscard]] const Writing& writing() const { return writing_; }
  [[nodiscard]] std::vector<Outcome::Input> described() const;

  /// Each input's whole name, under its option's.
  [[nodiscard]] Draft::Attributes names() const;

 private:
  using Set = std::optional<InputSet>;

  [[nodiscard]] std::vector<std::string> match_members() const;
  void choose_type(const FileProduct& job);

  Reading reading_;
  Writing writing_;
  Set a_;
  Set b_;
  Set c_;
  Set inner_;
  Set rows_;
  Set result_;
  bool grouped_ = false;
  Type type_ = Type::f64;
  Handle<Index> caches_;
  RowMasks masks_;
  std::vector<FileBatch> batches_;
};

/// How much of the host's memory one input may have for a cache of chunks. Collective.
Index cache_for_input(Context& context);

}  // namespace gridgemm::detail
