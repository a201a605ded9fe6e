#include "scalapack/products.hpp"

#include "driver/copy.hpp"
#include "driver/requests.hpp"
#include "driver/wrapping.hpp"

namespace gridgemm::detail::scalapack {

Context& context_of(MPI_Comm comm, const Options& options) {
  static const int key = [] {
    const auto destroy = [](MPI_Comm /*comm*/, int /*key*/, void* value, void* /*extra*/) {
      delete static_cast<Context*>(value);
      return MPI_SUCCESS;
    };
    int made = MPI_KEYVAL_INVALID;
    check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destroy, &made, nullptr),
              "MPI_Comm_create_keyval");
    return made;
  }();
  void* value = nullptr;
  int found = 0;
  check_mpi(MPI_Comm_get_attr(comm, key, static_cast<void*>(&value), &found), "MPI_Comm_get_attr");
  if (found == 0) {
    value = new Context(comm, options);
    check_mpi(MPI_Comm_set_attr(comm, key, value), "MPI_Comm_set_attr");
  }
  return *static_cast<Context*>(value);
}

void multiply(Context& context, const Call& call, const ProcessGrid& grid, const Settings& settings) {
  // `base` is the first rank of one copy of a replicated matrix.
  const auto matrix = [&](const Submatrix& x, Op op, Index rows, Index cols, int base = 0) {
    if (op != Op::n) std::swap(rows, cols);
    Distribution layout = x.descriptor.layout(grid);
    layout.base = base;
    // An empty submatrix may lie outside its matrix, and its pointer need not be one.
    const bool empty = rows == 0 || cols == 0;
    if (empty) layout = layout.sub(0, 0, rows, cols);
    const Matrix whole =
        wrap_arrays(context, layout, call.type, Order::column_major, {{x.data, x.descriptor.ld}});
    return (empty ? whole : whole.sub(x.row - 1, x.col - 1, rows, cols)).with(op);
  };
  const auto [m, n, k] = call.shape;
  const Index depth = call.alpha == 0.0 ? 0 : k;
  const Matrix a = matrix(call.a, op_of(call.op_a), m, depth);
  const Matrix b = matrix(call.b, op_of(call.op_b), depth, n);
  const Matrix c = matrix(call.c, Op::n, m, n);
  Requests& requests = context.requests();
  requests.complete(
      *requests.start({call.alpha, a, b, call.beta, {}, c}, settings.choices, settings.check, {}));

  const Descriptor& result = call.c.descriptor;
  for (int row = 0; row < (result.source_row == Descriptor::replicated ? grid.rows : 1); ++row) {
    for (int col = 0; col < (result.source_col == Descriptor::replicated ? grid.cols : 1); ++col) {
      try {
        if (row + col > 0) copy_matrix(context, c, matrix(call.c, Op::n, m, n, row * grid.cols + col));
      } catch (const Error& error) {
        // C has changed, so this is not bad input that another p?gemm could take over.
        throw reworded(error, error.what(), Status::failure);
      }
    }
  }
}

}  // namespace gridgemm::detail::scalapack
