// The entry points of the C interface. No exception leaves them.

#include <array>
#include <cstdio>

#include "api/c_values.hpp"

using namespace gridgemm;
using namespace gridgemm::detail::c;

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
  if (initialized == 0 || finalized != 0) refuse("a context must be made between MPI_Init and MPI_Finalize");
  return MPI_Comm_f2c(comm);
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
        .set({.backend = to_c(whole.backend()),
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
  return make_handle(matrix,
                     [&] { return Matrix(unwrap(context), rows, cols, type_from(type), from(layout)); });
}

int gridgemm_matrix_wrap(gridgemm_context* context, int64_t rows, int64_t cols, int type,
                         const gridgemm_layout* layout, int array_count, const gridgemm_array* arrays,
                         gridgemm_matrix** matrix) {
  return make_handle(matrix, [&] {
    return Matrix::wrap(unwrap(context), rows, cols, type_from(type), from(layout),
                        from(array_count, arrays));
  });
}

int gridgemm_matrix_sub(const gridgemm_matrix* matrix, int64_t row, int64_t col, int64_t rows, int64_t cols,
                        gridgemm_matrix** view) {
  return make_handle(view, [&] { return unwrap(matrix).sub(row, col, rows, cols); });
}

int gridgemm_matrix_op(const gridgemm_matrix* matrix, int op, gridgemm_matrix** view) {
  return make_handle(view, [&] { return unwrap(matrix).with(op_from(op)); });
}

int gridgemm_matrix_get_info(const gridgemm_matrix* matrix, gridgemm_matrix_info* info) {
  return status_of([&] {
    const Matrix& whole = unwrap(matrix);
    Result(info, "info").set({.type = to_c(whole.type()), .rows = whole.rows(), .cols = whole.cols()});
  });
}

int gridgemm_matrix_get_part(const gridgemm_matrix* matrix, int local_worker, gridgemm_part* part) {
  return status_of([&] {
    std::vector<Part>& parts = non_null(matrix, "matrix").parts;
    if (parts.empty()) parts = matrix->matrix.parts();
    if (local_worker < 0 || local_worker >= std::ssize(parts)) {
      refuse("local_worker is " + std::to_string(local_worker) + ", but this rank's are 0 to " +
             std::to_string(parts.size() - 1));
    }
    Result(part, "part").set(to_c(parts[local_worker]));
  });
}

int gridgemm_gemm(gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                  gridgemm_scalar beta, gridgemm_matrix* c, const gridgemm_gemm_options* options,
                  gridgemm_outcome* outcome) {
  return status_of([&] {
    const Result result(outcome, "outcome");
    result.set(
        to_c(gemm(from(alpha), unwrap(a, "a"), unwrap(b, "b"), from(beta), unwrap(c, "c"), from(options))));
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
  return status_of([&] {
    const Result result(outcome, "outcome");
    result.set(to_c(non_null(request, "request").request.wait()));
  });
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
