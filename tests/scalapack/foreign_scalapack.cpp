// Stands in for a ScaLAPACK that the drop-in cannot work with: its integers are INTEGER, and its MPI is no
// real one. It says that it is Open MPI if LIKE_OPEN_MPI is defined. Its pdgemm only counts, in C.

#include <array>
#include <cstdint>
#include <cstdlib>

// NOLINTBEGIN(readability-identifier-naming): others' names
extern "C" {

#ifdef LIKE_OPEN_MPI
int ompi_mpi_comm_world;
#endif
void PMPI_Comm_rank() { std::abort(); }
void Cblacs_get() { std::abort(); }
void Cblacs2sys_handle() { std::abort(); }
void Cigsum2d() {}

void Cblacs_gridinfo(INTEGER context, INTEGER* rows, INTEGER* cols, INTEGER* row, INTEGER* col) {
  *rows = *cols = context < 0 ? -1 : 1;
  *row = *col = context < 0 ? -1 : 0;
}

using Any = const void*;
void pdgemm_(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, double* c, Any, Any,
             Any) {
  ++*c;
}

/// As COSMA's does with a small product.
void cosma_pdgemm(Any op_a, Any op_b, Any m, Any n, Any k, Any alpha, Any a, Any ia, Any ja, Any desc_a,
                  Any b, Any ib, Any jb, Any desc_b, Any beta, double* c, Any ic, Any jc, Any desc_c) {
  pdgemm_(op_a, op_b, m, n, k, alpha, a, ia, ja, desc_a, b, ib, jb, desc_b, beta, c, ic, jc, desc_c);
  *c += 10;
}

/// Makes three calls that are large enough to be taken, and returns the count.
int call_three_times() {
  const INTEGER n = 1000;
  const INTEGER first = 1;
  const std::array<INTEGER, 9> descriptor{1, 0, n, n, 64, 64, 0, 0, n};
  const INTEGER* d = descriptor.data();
  const double one = 1;
  double c = 0;
  for (auto* gemm : {pdgemm_, pdgemm_, cosma_pdgemm})
    gemm("N", "N", &n, &n, &n, &one, nullptr, &first, &first, d, nullptr, &first, &first, d, &one, &c, &first,
         &first, d);
  return int(c);
}
}
// NOLINTEND(readability-identifier-naming)
