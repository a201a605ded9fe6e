#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "driver/context.hpp"
#include "io/input.hpp"
#include "io/output.hpp"

// Whole jobs on matrices in files, each named FILE[:DATASET]. They are collective. Bad input is found before
// any work, and thrown on all ranks.

namespace gridgemm::detail {

/// Adds what every output records.
OutputMatrix::Attributes provenance(const Context& context, OutputMatrix::Attributes particular = {});

/// The outcome's `algorithm` for groups, whose work does not follow from its `shape` and `pages`.
inline constexpr const char* grouped_algorithm = "grouped";

/// When the check fails, the verdict says so and nothing is written.
Outcome multiply_files(Context& context, const FileProduct& product, const Observer& observer = {});

/// Checks a result that exists. Of the outcome, only shape, pages, type, seconds and verdict are filled in.
Outcome verify_files(Context& context, const FileProduct& product, const Observer& observer = {});

/// A matrix of values uniform in [-1, 1), which depend only on the seed, the type and their position in
/// the Folding::of() its extents.
struct RandomFile {
  std::string name;
  Extents extents;
  Type type = Type::f64;
  std::uint64_t seed = 0;
  Choices choices;
  bool overwrite = false;
  bool column_major = false;
  bool compress = false;
};

void generate_file(Context& context, const RandomFile& file, const Observer& observer = {});

}  // namespace gridgemm::detail
