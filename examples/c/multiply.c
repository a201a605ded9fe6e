// C = A * B in the program's own arrays. Each rank has a band of rows of each matrix.

#include <gridgemm/gridgemm.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status) {
  if (status == GRIDGEMM_OK) return;
  fprintf(stderr, "%s\n", gridgemm_last_error());
  MPI_Abort(MPI_COMM_WORLD, status);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int64_t band = 100, n = band * ranks, first = band * rank;

  gridgemm_options options = GRIDGEMM_INIT(gridgemm_options);
  options.one_worker = 1;  // as there is one array per rank
  gridgemm_context* context;
  check(gridgemm_context_create(MPI_COMM_WORLD, &options, &context));

  gridgemm_layout layout = GRIDGEMM_INIT(gridgemm_layout);
  layout.grid_cols = 1;
  layout.tile_rows = band;
  layout.order = GRIDGEMM_ROW_MAJOR;
  enum { A, B, C };
  double* values[3];
  gridgemm_matrix* matrices[3];
  for (int m = A; m <= C; ++m) {
    values[m] = calloc(band * n, sizeof(double));
    const gridgemm_array array = {values[m], n};
    check(gridgemm_matrix_wrap(context, n, n, GRIDGEMM_F64, &layout, 1, &array, &matrices[m]));
  }

  // A(i, l) = i and B(l, j) = l + j, so C(i, j) = i * (n * (n - 1) / 2 + n * j).
  for (int64_t i = 0; i < band; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      values[A][i * n + j] = first + i;
      values[B][i * n + j] = first + i + j;
    }
  }
  const gridgemm_scalar one = {1, 0}, zero = {0, 0};
  check(gridgemm_gemm(one, matrices[A], matrices[B], zero, matrices[C], NULL, NULL));

  int wrong = 0;
  for (int64_t i = 0; i < band; ++i) {
    for (int64_t j = 0; j < n; ++j) wrong += values[C][i * n + j] != (first + i) * (n * (n - 1) / 2 + n * j);
  }
  printf("rank %d: %d wrong entries\n", rank, wrong);

  for (int m = A; m <= C; ++m) {
    gridgemm_matrix_free(matrices[m]);
    free(values[m]);
  }
  gridgemm_context_free(context);
  MPI_Finalize();
  return wrong != 0;
}
