// Two products in a row. The first one's result stays on the GPUs, if there are any.

#include <gridgemm/gridgemm.hpp>
#include <iostream>
#include <vector>

using gridgemm::Index;
using gridgemm::Matrix;

/// Returns the number of wrong entries.
int multiply(int rank) {
  constexpr Index n = 300;
  constexpr auto type = gridgemm::Type::f64;
  const gridgemm::Context context(MPI_COMM_WORLD);

  // On a grid of one worker, rank 0 has a whole matrix: here A(i, j) = i + 1.
  std::vector<double> values;
  for (Index i = 0; rank == 0 && i < n * n; ++i) values.push_back(double(i % n + 1));
  std::vector<gridgemm::Array> arrays(context.devices().size());
  arrays[0].data = values.data();
  gridgemm::Layout one_worker;
  one_worker.grid_rows = one_worker.grid_cols = 1;
  const Matrix whole = Matrix::wrap(context, n, n, type, one_worker, arrays);

  const Matrix a(context, n, n, type), gram(context, n, n, type);
  gridgemm::redistribute(whole, a);
  gridgemm::gemm(1, a, a.with(gridgemm::Op::t), 0, gram);
  gridgemm::gemm(1, gram, a, 0, whole);

  // A A^T A is A times the sum of the squares of its entries.
  constexpr Index squares = n * n * (n + 1) * (2 * n + 1) / 6;
  int wrong = 0;
  for (Index i = 0; rank == 0 && i < n * n; ++i) wrong += values[i] != double((i % n + 1) * squares);
  return wrong;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int status = 0;
  try {
    const int wrong = multiply(rank);
    if (rank == 0) std::cout << "rank 0: " << wrong << " wrong entries\n";
    status = wrong != 0;
  } catch (const gridgemm::Error& error) {
    std::cerr << error.what() << '\n';
    status = int(error.status());
    if (!error.on_all_ranks()) MPI_Abort(MPI_COMM_WORLD, status);
  }
  MPI_Finalize();
  return status;
}
