// The entry points of the C interface. No exception leaves them. What C++ cannot even express, such as a null
// pointer or an unknown enumerator, is refused here; all else is left to the C++ interface to check.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <cstring>

#include "core/error.hpp"
#include "core/names.hpp"
#include "gridgemm/gridgemm.h"
#include "gridgemm/gridgemm.hpp"

using namespace gridgemm;
using detail::bad_input;

// Besides its object, a handle holds the lists that the caller is given pointers to.

struct gridgemm_context {
  Context context;
  std::vector<int> devices = context.devices();
};

struct gridgemm_matrix {
  Matrix matrix;
  mutable std::vector<Part> parts;  ///< made when first asked for, as they list every row and column
};

struct gridgemm_request {
  Request request;
};

namespace {

static_assert(GRIDGEMM_FAILURE == int(Status::failure) && GRIDGEMM_BAD_INPUT == int(Status::bad_input) &&
              GRIDGEMM_CHECK_FAILED == int(Status::check_failed));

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

template <class T>
T& non_null(T* pointer, const char* name) {
  if (pointer == nullptr) throw bad_input("{} is null", name);
  return *pointer;
}

/// C's constants are in the order of C++'s enumerators. They start at 1 where 0 stands for a default.
template <class Enum>
constexpr int first_constant = std::is_same_v<Enum, Type> || std::is_same_v<Enum, Order> ? 1 : 0;

template <class Enum>
constexpr int to_constant(Enum meaning) {
  return first_constant<Enum> + int(meaning);
}

static_assert(to_constant(Type::c128) == GRIDGEMM_C128 && to_constant(Op::c) == GRIDGEMM_OP_C &&
              to_constant(Order::row_major) == GRIDGEMM_ROW_MAJOR &&
              to_constant(BackendKind::cpu) == GRIDGEMM_BACKEND_CPU &&
              to_constant(TransportKind::mpi) == GRIDGEMM_TRANSPORT_MPI &&
              to_constant(Triangle::lower) == GRIDGEMM_LOWER && to_constant(Side::right) == GRIDGEMM_RIGHT &&
              to_constant(Diagonal::unit) == GRIDGEMM_UNIT && to_constant(Math::bf16) == GRIDGEMM_MATH_BF16);

template <class Enum>
Enum from(int value, const char* name) {
  if (value < first_constant<Enum> || value - first_constant<Enum> >= std::ssize(detail::names(Enum{})))
    throw bad_input("{} cannot be {}", name, value);
  return Enum(value - first_constant<Enum>);
}

/// Refuses a `size` that no version of the header gives the struct.
void check_size(size_t size, const char* name) {
  constexpr size_t far_too_large = 4096;
  if (size < sizeof size || size > far_too_large || size % alignof(size_t) != 0)
    throw bad_input("{} has the size {}; initialize it with GRIDGEMM_INIT", name, size);
}

/// One of the caller's structs that begin with their size, to be filled in. Make it before the work, so that
/// a bad one is refused while nothing has changed.
template <class Struct>
class Result {
 public:
  Result(Struct* target, const char* name) : target_(target) {
    if (target != nullptr) check_size(target->size, name);
  }

  /// Fills in the fields that both this version and the caller's have.
  void set(Struct value) const {
    if (target_ == nullptr) return;
    value.size = target_->size;
    std::memcpy(target_, &value, std::min(value.size, sizeof value));
  }

 private:
  Struct* target_;
};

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
  if (std::any_of(bytes + shared, bytes + given->size, [](char byte) { return byte != 0; }))
    throw bad_input("{} sets a field that gridgemm {} does not have", name, version());
  return known;
}

template <class T>
std::vector<T> list(int count, const T* items, const char* name) {
  if (count < 0) throw bad_input("the number of {} cannot be {}", name, count);
  if (count == 0) return {};
  return {&non_null(items, name), items + count};
}

Scalar from(gridgemm_scalar value) { return {value.re, value.im}; }

std::vector<Array> from(int count, const gridgemm_array* arrays) {
  std::vector<Array> result;
  for (const gridgemm_array& array : list(count, arrays, "arrays")) result.push_back({array.data, array.ld});
  return result;
}

Options from(const gridgemm_options* options) {
  const auto given = known_fields(options, "options");
  Options result{.backend = from<BackendKind>(given.backend, "backend"),
                 .transport = from<TransportKind>(given.transport, "transport"),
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
  if (given.grid_order != 0) result.grid_order = from<Order>(given.grid_order, "grid_order");
  if (given.order != 0) result.order = from<Order>(given.order, "order");
  return result;
}

GemmOptions from(const gridgemm_gemm_options* options) {
  const auto given = known_fields(options, "options");
  return {.math = from<Math>(given.math, "math"),
          .check = given.no_check == 0,
          .streams = list(given.stream_count, given.streams, "streams"),
          .tolerance = given.tolerance != 0 ? std::optional(given.tolerance) : std::nullopt};
}

ReadOptions from(const gridgemm_read_options* options) {
  const auto given = known_fields(options, "options");
  ReadOptions result{.layout = from(given.layout),
                     .column_major = given.column_major != 0,
                     .row_major = given.row_major != 0};
  if (given.type != 0) result.type = from<Type>(given.type, "type");
  return result;
}

WriteOptions from(const gridgemm_write_options* options) {
  const auto given = known_fields(options, "options");
  return {.overwrite = given.overwrite != 0,
          .column_major = given.column_major != 0,
          .compress = given.compress != 0};
}

/// It points into `part`.
gridgemm_part to_c(const Part& part) {
  return {.array = {part.array.data, part.array.ld},
          .order = to_constant(part.order),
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

/// Of a fixed size, so that recording an error cannot fail.
thread_local struct {
  std::array<char, 4096> text;
  bool on_all_ranks;
} last_error;

int record(Status status, const char* text, bool on_all_ranks) noexcept {
  std::snprintf(last_error.text.data(), last_error.text.size(), "%s", text);
  last_error.on_all_ranks = on_all_ranks;
  return int(status);
}

template <class Work>
int status_of(const Work& work) noexcept {
  try {
    work();
    return GRIDGEMM_OK;
  } catch (const Error& error) {
    return record(error.status(), error.what(), error.on_all_ranks());
  } catch (const std::exception& error) {
    return record(Status::failure, error.what(), false);
  } catch (...) {
    return record(Status::failure, "an exception of an unknown type", false);
  }
}

/// Sets `*handle` to a new handle of what `make` returns, or to null.
template <class Handle, class Make>
int make_handle(Handle** handle, const Make& make) noexcept {
  return status_of([&] {
    non_null(handle, "the place for the new handle") = nullptr;
    *handle = new Handle{make()};
  });
}

const Context& unwrap(const gridgemm_context* context) { return non_null(context, "context").context; }

const Matrix& unwrap(const gridgemm_matrix* matrix, const char* name = "matrix") {
  return non_null(matrix, name).matrix;
}

/// Converting a handle while MPI is not running would end the process.
MPI_Comm from_fortran(MPI_Fint comm) {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  if (initialized == 0 || finalized != 0)
    throw bad_input("a context must be made between MPI_Init and MPI_Finalize");
  return MPI_Comm_f2c(comm);
}

/// Runs a product, and fills in the caller's outcome.
template <class Work>
int outcome_of(gridgemm_outcome* outcome, const Work& work) {
  return status_of([&] {
    const Result result(outcome, "outcome");
    result.set(to_c(work()));
  });
}

}  // namespace

void gridgemm_context_free(gridgemm_context* context) { delete context; }
void gridgemm_matrix_free(gridgemm_matrix* matrix) { delete matrix; }
void gridgemm_request_free(gridgemm_request* request) { delete request; }

const char* gridgemm_version() { return version(); }
const char* gridgemm_last_error() { return last_error.text.data(); }
int gridgemm_last_error_on_all_ranks() { return last_error.on_all_ranks; }

int gridgemm_context_create(MPI_Comm comm, const gridgemm_options* options, gridgemm_context** context) {
  return make_handle(context, [&] { return Context(comm, from(options)); });
}

int gridgemm_context_create_fortran(MPI_Fint comm, const gridgemm_options* options,
                                    gridgemm_context** context) {
  return make_handle(context, [&] { return Context(from_fortran(comm), from(options)); });
}

int gridgemm_context_get_info(const gridgemm_context* context, gridgemm_context_info* info) {
  return status_of([&] {
    const Context& whole = unwrap(context);
    Result(info, "info")
        .set({.backend = to_constant(whole.backend()),
              .workers = whole.workers(),
              .local_workers = int(context->devices.size()),
              .devices = context->devices.data()});
  });
}

int gridgemm_context_release(gridgemm_context* context) {
  return status_of([&] { unwrap(context).release(); });
}

int gridgemm_matrix_create(gridgemm_context* context, int64_t rows, int64_t cols, int type,
                           const gridgemm_layout* layout, gridgemm_matrix** matrix) {
  return make_handle(
      matrix, [&] { return Matrix(unwrap(context), rows, cols, from<Type>(type, "type"), from(layout)); });
}

int gridgemm_matrix_wrap(gridgemm_context* context, int64_t rows, int64_t cols, int type,
                         const gridgemm_layout* layout, int array_count, const gridgemm_array* arrays,
                         gridgemm_matrix** matrix) {
  return make_handle(matrix, [&] {
    return Matrix::wrap(unwrap(context), rows, cols, from<Type>(type, "type"), from(layout),
                        from(array_count, arrays));
  });
}

int gridgemm_matrix_sub(const gridgemm_matrix* matrix, int64_t row, int64_t col, int64_t rows, int64_t cols,
                        gridgemm_matrix** view) {
  return make_handle(view, [&] { return unwrap(matrix).sub(row, col, rows, cols); });
}

int gridgemm_matrix_op(const gridgemm_matrix* matrix, int op, gridgemm_matrix** view) {
  return make_handle(view, [&] { return unwrap(matrix).with(from<Op>(op, "op")); });
}

int gridgemm_matrix_get_info(const gridgemm_matrix* matrix, gridgemm_matrix_info* info) {
  return status_of([&] {
    const Matrix& whole = unwrap(matrix);
    Result(info, "info").set({.type = to_constant(whole.type()), .rows = whole.rows(), .cols = whole.cols()});
  });
}

int gridgemm_matrix_get_part(const gridgemm_matrix* matrix, int local_worker, gridgemm_part* part) {
  return status_of([&] {
    std::vector<Part>& parts = non_null(matrix, "matrix").parts;
    if (parts.empty()) parts = matrix->matrix.parts();
    if (local_worker < 0 || local_worker >= std::ssize(parts))
      throw bad_input("local_worker is {}, but this rank's are 0 to {}", local_worker, parts.size() - 1);
    Result(part, "part").set(to_c(parts[local_worker]));
  });
}

int gridgemm_gemm(gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                  gridgemm_scalar beta, gridgemm_matrix* c, const gridgemm_gemm_options* options,
                  gridgemm_outcome* outcome) {
  return outcome_of(outcome, [&] {
    return gemm(from(alpha), unwrap(a, "a"), unwrap(b, "b"), from(beta), unwrap(c, "c"), from(options));
  });
}

int gridgemm_syrk(int triangle, gridgemm_scalar alpha, const gridgemm_matrix* a, gridgemm_scalar beta,
                  gridgemm_matrix* c, const gridgemm_gemm_options* options, gridgemm_outcome* outcome) {
  return outcome_of(outcome, [&] {
    return syrk(from<Triangle>(triangle, "triangle"), from(alpha), unwrap(a, "a"), from(beta), unwrap(c, "c"),
                from(options));
  });
}

int gridgemm_herk(int triangle, double alpha, const gridgemm_matrix* a, double beta, gridgemm_matrix* c,
                  const gridgemm_gemm_options* options, gridgemm_outcome* outcome) {
  return outcome_of(outcome, [&] {
    return herk(from<Triangle>(triangle, "triangle"), alpha, unwrap(a, "a"), beta, unwrap(c, "c"),
                from(options));
  });
}

int gridgemm_syr2k(int triangle, gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                   gridgemm_scalar beta, gridgemm_matrix* c, const gridgemm_gemm_options* options,
                   gridgemm_outcome* outcome) {
  return outcome_of(outcome, [&] {
    return syr2k(from<Triangle>(triangle, "triangle"), from(alpha), unwrap(a, "a"), unwrap(b, "b"),
                 from(beta), unwrap(c, "c"), from(options));
  });
}

int gridgemm_her2k(int triangle, gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                   double beta, gridgemm_matrix* c, const gridgemm_gemm_options* options,
                   gridgemm_outcome* outcome) {
  return outcome_of(outcome, [&] {
    return her2k(from<Triangle>(triangle, "triangle"), from(alpha), unwrap(a, "a"), unwrap(b, "b"), beta,
                 unwrap(c, "c"), from(options));
  });
}

int gridgemm_symm(int side, int triangle, gridgemm_scalar alpha, const gridgemm_matrix* a,
                  const gridgemm_matrix* b, gridgemm_scalar beta, gridgemm_matrix* c,
                  const gridgemm_gemm_options* options, gridgemm_outcome* outcome) {
  return outcome_of(outcome, [&] {
    return symm(from<Side>(side, "side"), from<Triangle>(triangle, "triangle"), from(alpha), unwrap(a, "a"),
                unwrap(b, "b"), from(beta), unwrap(c, "c"), from(options));
  });
}

int gridgemm_hemm(int side, int triangle, gridgemm_scalar alpha, const gridgemm_matrix* a,
                  const gridgemm_matrix* b, gridgemm_scalar beta, gridgemm_matrix* c,
                  const gridgemm_gemm_options* options, gridgemm_outcome* outcome) {
  return outcome_of(outcome, [&] {
    return hemm(from<Side>(side, "side"), from<Triangle>(triangle, "triangle"), from(alpha), unwrap(a, "a"),
                unwrap(b, "b"), from(beta), unwrap(c, "c"), from(options));
  });
}

int gridgemm_trmm(int side, int triangle, int diagonal, gridgemm_scalar alpha, const gridgemm_matrix* a,
                  gridgemm_matrix* b, const gridgemm_gemm_options* options, gridgemm_outcome* outcome) {
  return outcome_of(outcome, [&] {
    return trmm(from<Side>(side, "side"), from<Triangle>(triangle, "triangle"),
                from<Diagonal>(diagonal, "diagonal"), from(alpha), unwrap(a, "a"), unwrap(b, "b"),
                from(options));
  });
}

int gridgemm_trsm(int side, int triangle, int diagonal, gridgemm_scalar alpha, const gridgemm_matrix* a,
                  gridgemm_matrix* b, const gridgemm_gemm_options* options, gridgemm_outcome* outcome) {
  return outcome_of(outcome, [&] {
    return trsm(from<Side>(side, "side"), from<Triangle>(triangle, "triangle"),
                from<Diagonal>(diagonal, "diagonal"), from(alpha), unwrap(a, "a"), unwrap(b, "b"),
                from(options));
  });
}

int gridgemm_gemm_async(gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                        gridgemm_scalar beta, gridgemm_matrix* c, const gridgemm_gemm_options* options,
                        gridgemm_request** request) {
  return make_handle(request, [&] {
    return gemm_async(from(alpha), unwrap(a, "a"), unwrap(b, "b"), from(beta), unwrap(c, "c"), from(options));
  });
}

int gridgemm_wait(gridgemm_request* request, gridgemm_outcome* outcome) {
  return outcome_of(outcome, [&] { return non_null(request, "request").request.wait(); });
}

int gridgemm_verify(gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                    gridgemm_scalar beta, const gridgemm_matrix* old_c, const gridgemm_matrix* c, int math,
                    gridgemm_outcome* outcome) {
  const gridgemm_gemm_options options{.size = sizeof options, .math = math};
  return gridgemm_verify_with_options(alpha, a, b, beta, old_c, c, &options, outcome);
}

int gridgemm_verify_with_options(gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                                 gridgemm_scalar beta, const gridgemm_matrix* old_c, const gridgemm_matrix* c,
                                 const gridgemm_gemm_options* options, gridgemm_outcome* outcome) {
  return status_of([&] {
    const Result result(outcome, "outcome");
    const Matrix& product = unwrap(c, "c");
    const Matrix& old = from(beta) == 0.0 ? product : unwrap(old_c, "old_c");
    const GemmOptions given = from(options);
    const Verdict verdict = verify(from(alpha), unwrap(a, "a"), unwrap(b, "b"), from(beta), old, product,
                                   given.math, given.tolerance);
    result.set(to_c(verdict));
    if (!verdict.ok) throw Error(Status::check_failed, verdict.fault, true);
  });
}

int gridgemm_redistribute(const gridgemm_matrix* from, gridgemm_matrix* to) {
  return status_of([&] { redistribute(unwrap(from, "from"), unwrap(to, "to")); });
}

int gridgemm_read(gridgemm_context* context, const char* name, const gridgemm_read_options* options,
                  gridgemm_matrix** matrix) {
  return make_handle(matrix, [&] { return read(unwrap(context), &non_null(name, "name"), from(options)); });
}

int gridgemm_write(const gridgemm_matrix* matrix, const char* name, const gridgemm_write_options* options) {
  return status_of([&] { write(unwrap(matrix), &non_null(name, "name"), from(options)); });
}
