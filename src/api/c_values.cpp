#include "api/c_values.hpp"

#include <array>
#include <cstddef>

namespace gridgemm::detail::c {
namespace {

// A field added in padding at a struct's end would not change its size, and so pass for one that older
// callers have. Each struct must therefore end with its last field.
#define GRIDGEMM_ENDS_WITH(type, field) \
  static_assert(offsetof(type, field) + sizeof(type::field) == sizeof(type))
GRIDGEMM_ENDS_WITH(gridgemm_options, host_memory);
GRIDGEMM_ENDS_WITH(gridgemm_context_info, devices);
GRIDGEMM_ENDS_WITH(gridgemm_layout, order);
GRIDGEMM_ENDS_WITH(gridgemm_matrix_info, cols);
GRIDGEMM_ENDS_WITH(gridgemm_part, cols);
GRIDGEMM_ENDS_WITH(gridgemm_gemm_options, tolerance);
GRIDGEMM_ENDS_WITH(gridgemm_outcome, unchecked_rows);
GRIDGEMM_ENDS_WITH(gridgemm_read_options, row_major);
GRIDGEMM_ENDS_WITH(gridgemm_write_options, compress);

/// The C constants from `first` on, which stay as they are however the C++ enumerators change.
template <class Enum, size_t count>
struct Constants {
  int first;
  std::array<Enum, count> meanings;

  [[nodiscard]] Enum from(int value, const char* name) const {
    if (value < first || value - first >= int(count)) {
      refuse(std::string(name) + " cannot be " + std::to_string(value));
    }
    return meanings[value - first];
  }

  [[nodiscard]] int to_c(Enum meaning) const {
    return first + int(std::ranges::find(meanings, meaning) - meanings.begin());
  }
};

constexpr Constants<Type, 4> types{GRIDGEMM_F32, {Type::f32, Type::f64, Type::c64, Type::c128}};
constexpr Constants<Op, 3> ops{GRIDGEMM_OP_N, {Op::n, Op::t, Op::c}};
constexpr Constants<Order, 2> orders{GRIDGEMM_COLUMN_MAJOR, {Order::column_major, Order::row_major}};
constexpr Constants<BackendKind, 3> backends{GRIDGEMM_BACKEND_AUTO,
                                             {BackendKind::automatic, BackendKind::cuda, BackendKind::cpu}};
constexpr Constants<TransportKind, 3> transports{
    GRIDGEMM_TRANSPORT_AUTO, {TransportKind::automatic, TransportKind::nccl, TransportKind::mpi}};
constexpr Constants<Math, 5> maths{GRIDGEMM_MATH_NATIVE,
                                   {Math::native, Math::fast, Math::reproducible, Math::tf32, Math::bf16}};

/// This version's form of the caller's struct. Fields that the caller's lacks are 0, and those that only the
/// caller's has must be: to ignore one would be to ignore an option.
template <class Struct>
Struct known_fields(const Struct* given, const char* name) {
  Struct known{};
  if (given == nullptr) return known;
  check_size(given->size, name);
  const size_t shared = std::min(given->size, sizeof known);
  std::memcpy(&known, given, shared);
  const auto* bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + shared, bytes + given->size, [](char byte) { return byte != 0; })) {
    refuse(std::string(name) + " sets a field that gridgemm " + version() + " does not have");
  }
  return known;
}

template <class T>
std::vector<T> list(int count, const T* items, const char* name) {
  if (count < 0) refuse(std::string("the number of ") + name + " cannot be " + std::to_string(count));
  if (count == 0) return {};
  return {&non_null(items, name), items + count};
}

}  // namespace

void refuse(const std::string& message) { throw Error(Status::bad_input, message); }

void check_size(size_t size, const char* name) {
  constexpr size_t far_too_large = 4096;
  if (size < sizeof size || size > far_too_large || size % alignof(size_t) != 0) {
    refuse(std::string(name) + " has the size " + std::to_string(size) +
           "; initialize it with GRIDGEMM_INIT");
  }
}

Type type_from(int value) { return types.from(value, "type"); }
Op op_from(int value) { return ops.from(value, "op"); }

std::vector<Array> from(int count, const gridgemm_array* arrays) {
  std::vector<Array> result;
  for (const gridgemm_array& array : list(count, arrays, "arrays")) result.push_back({array.data, array.ld});
  return result;
}

Options from(const gridgemm_options* options) {
  const auto given = known_fields(options, "options");
  Options result{.backend = backends.from(given.backend, "backend"),
                 .transport = transports.from(given.transport, "transport"),
                 .devices = list(given.device_count, given.devices, "devices"),
                 .one_worker = given.one_worker != 0};
  if (given.memory != 0) result.memory = given.memory;
  if (given.host_memory != 0) result.host_memory = given.host_memory;
  return result;
}

Layout from(const gridgemm_layout* layout) {
  const auto given = known_fields(layout, "layout");
  Layout result{.grid_rows = given.grid_rows,
                .grid_cols = given.grid_cols,
                .source_row = given.source_row,
                .source_col = given.source_col};
  if (given.tile_rows != 0) result.tile_rows = given.tile_rows;
  if (given.tile_cols != 0) result.tile_cols = given.tile_cols;
  if (given.grid_order != 0) result.grid_order = orders.from(given.grid_order, "grid_order");
  if (given.order != 0) result.order = orders.from(given.order, "order");
  return result;
}

GemmOptions from(const gridgemm_gemm_options* options) {
  const auto given = known_fields(options, "options");
  return {.math = maths.from(given.math, "math"),
          .check = given.no_check == 0,
          .streams = list(given.stream_count, given.streams, "streams"),
          .tolerance = given.tolerance != 0 ? std::optional(given.tolerance) : std::nullopt};
}

ReadOptions from(const gridgemm_read_options* options) {
  const auto given = known_fields(options, "options");
  ReadOptions result{.layout = from(given.layout),
                     .column_major = given.column_major != 0,
                     .row_major = given.row_major != 0};
  if (given.type != 0) result.type = type_from(given.type);
  return result;
}

WriteOptions from(const gridgemm_write_options* options) {
  const auto given = known_fields(options, "options");
  return {.overwrite = given.overwrite != 0,
          .column_major = given.column_major != 0,
          .compress = given.compress != 0};
}

int to_c(Type type) { return types.to_c(type); }
int to_c(BackendKind backend) { return backends.to_c(backend); }

gridgemm_part to_c(const Part& part) {
  return {.array = {part.array.data, part.array.ld},
          .order = orders.to_c(part.order),
          .on_gpu = part.on_gpu,
          .conjugated = part.conjugated,
          .row_count = std::ssize(part.rows),
          .col_count = std::ssize(part.cols),
          .rows = part.rows.data(),
          .cols = part.cols.data()};
}

gridgemm_outcome to_c(const Verdict& verdict) {
  return {
      .residual = verdict.residual, .tolerance = verdict.tolerance, .unchecked_rows = verdict.unchecked_rows};
}

gridgemm_outcome to_c(const Outcome& outcome) { return to_c(outcome.verdict.value_or(Verdict{})); }

}  // namespace gridgemm::detail::c
