// Every function of the C interface, on small integers so that results compare exactly. Needs 3 ranks.

#include <complex.h>

#include "support.h"

enum { m = 13, n = 9, k = 11, local_workers = 2 };

typedef double complex Formula(int64_t i, int64_t j);

static double complex a_of(int64_t i, int64_t l) { return (i - 2 * l) + I * (i * l % 5); }
static double complex b_of(int64_t l, int64_t j) { return (l * j % 7) + I * (j - l); }
static double complex c_of(int64_t i, int64_t j) { return i + I * j; }
static double complex a_adjoint_of(int64_t l, int64_t i) { return conj(a_of(i, l)); }
static double complex b_transposed_of(int64_t j, int64_t l) { return b_of(l, j); }
static double complex b_framed_of(int64_t l, int64_t j) { return b_of(l - 2, j - 1); }

static const gridgemm_scalar alpha = {2, -1};
static const gridgemm_scalar beta = {0, 3};

static double complex product_of(int64_t i, int64_t j) {
  double complex sum = 0;
  for (int l = 0; l < k; ++l) sum += a_of(i, l) * b_of(l, j);
  return sum;
}

static double complex update_of(int64_t i, int64_t j) {
  return (2 - I) * product_of(i, j) + 3 * I * c_of(i, j);
}

static gridgemm_context* context;
static int rank;

/// Sets, or else compares, each element of a c128 matrix, and expects the parts to cover it once.
static void visit(const gridgemm_matrix* matrix, Formula* formula, int set) {
  int64_t count = 0;
  for (int worker = 0; worker < local_workers; ++worker) {
    gridgemm_part part = GRIDGEMM_INIT(gridgemm_part);
    OK(gridgemm_matrix_get_part(matrix, worker, &part));
    EXPECT(!part.on_gpu);
    for (int64_t i = 0; i < part.row_count; ++i) {
      for (int64_t j = 0; j < part.col_count; ++j, ++count) {
        const int64_t offset =
            part.order == GRIDGEMM_ROW_MAJOR ? i * part.array.ld + j : i + j * part.array.ld;
        double complex* element = (double complex*)part.array.data + offset;
        const double complex value = formula(part.rows[i], part.cols[j]);
        if (set) *element = value;
        EXPECT((part.conjugated ? conj(*element) : *element) == value);
      }
    }
  }
  gridgemm_matrix_info info = GRIDGEMM_INIT(gridgemm_matrix_info);
  OK(gridgemm_matrix_get_info(matrix, &info));
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  EXPECT(info.type == GRIDGEMM_C128 && count == info.rows * info.cols);
}

static void expect_equal(const gridgemm_matrix* matrix, Formula* formula) { visit(matrix, formula, 0); }

static gridgemm_matrix* make(int64_t rows, int64_t cols, Formula* formula) {
  gridgemm_layout layout = GRIDGEMM_INIT(gridgemm_layout);
  layout.tile_rows = 2;
  layout.tile_cols = 3;
  gridgemm_matrix* matrix;
  OK(gridgemm_matrix_create(context, rows, cols, GRIDGEMM_C128, &layout, &matrix));
  visit(matrix, formula, 1);
  return matrix;
}

/// Replaces a handle by its view's, which must keep the elements alive.
static gridgemm_matrix* with_op(gridgemm_matrix* matrix, int op) {
  gridgemm_matrix* view;
  OK(gridgemm_matrix_op(matrix, op, &view));
  gridgemm_matrix_free(matrix);
  return view;
}

static void the_context_has_the_devices_asked_for(void) {
  gridgemm_context_info info = GRIDGEMM_INIT(gridgemm_context_info);
  OK(gridgemm_context_get_info(context, &info));
  EXPECT(info.backend == GRIDGEMM_BACKEND_CPU && info.workers == 3 * local_workers);
  EXPECT(info.local_workers == local_workers && info.devices[0] == 0 && info.devices[1] == 0);
}

static void a_fortran_handle_names_its_communicator(void) {
  MPI_Comm some;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0, 0, &some);
  const gridgemm_options options = on_the_cpu();
  gridgemm_context* small;
  OK(gridgemm_context_create_fortran(MPI_Comm_c2f(some), &options, &small));
  MPI_Comm_free(&some);
  gridgemm_context_info info = GRIDGEMM_INIT(gridgemm_context_info);
  OK(gridgemm_context_get_info(small, &info));
  EXPECT(info.workers == (rank == 0 ? 1 : 2));
  gridgemm_context_free(small);
}

static void each_field_of_a_layout_counts(void) {
  const gridgemm_layout layout = {.size = sizeof layout,
                                  .grid_rows = 3,
                                  .grid_cols = 2,
                                  .tile_rows = 4,
                                  .tile_cols = 5,
                                  .source_row = 2,
                                  .source_col = 1,
                                  .grid_order = GRIDGEMM_COLUMN_MAJOR,
                                  .order = GRIDGEMM_ROW_MAJOR};
  gridgemm_matrix* matrix;
  OK(gridgemm_matrix_create(context, 12, 10, GRIDGEMM_F32, &layout, &matrix));
  for (int local = 0; local < local_workers; ++local) {
    const int64_t worker = (int64_t)rank * local_workers + local;
    gridgemm_part part = GRIDGEMM_INIT(gridgemm_part);
    OK(gridgemm_matrix_get_part(matrix, local, &part));
    EXPECT(part.order == GRIDGEMM_ROW_MAJOR && part.row_count == 4 && part.col_count == 5);
    EXPECT(part.rows[0] == 4 * ((worker + 1) % 3) && part.cols[0] == 5 * (1 - worker / 3));
  }
  gridgemm_matrix_free(matrix);
}

static void views_multiply(void) {
  gridgemm_matrix* a = with_op(make(k, m, a_adjoint_of), GRIDGEMM_OP_C);
  gridgemm_matrix* transposed = with_op(make(n, k, b_transposed_of), GRIDGEMM_OP_T);
  gridgemm_matrix* frame = make(k + 3, n + 5, b_framed_of);
  gridgemm_matrix* inner;
  OK(gridgemm_matrix_sub(frame, 2, 1, k, n, &inner));
  gridgemm_matrix_free(frame);
  expect_equal(a, a_of);

  gridgemm_matrix* const forms_of_b[] = {transposed, inner};
  for (int form = 0; form < 2; ++form) {
    gridgemm_matrix* c = make(m, n, c_of);
    gridgemm_outcome outcome = GRIDGEMM_INIT(gridgemm_outcome);
    expect_equal(forms_of_b[form], b_of);
    OK(gridgemm_gemm(alpha, a, forms_of_b[form], beta, c, NULL, &outcome));
    expect_equal(c, update_of);
    EXPECT(outcome.residual < outcome.tolerance && outcome.unchecked_rows == 0);
    gridgemm_matrix_free(c);
    gridgemm_matrix_free(forms_of_b[form]);
  }
  gridgemm_matrix_free(a);
}

static void requests_complete(const gridgemm_matrix* a, const gridgemm_matrix* b) {
  gridgemm_matrix* c[] = {make(m, n, c_of), make(m, n, c_of)};
  void* const streams[local_workers] = {NULL, NULL};
  const gridgemm_gemm_options options = {.size = sizeof options,
                                         .math = GRIDGEMM_MATH_REPRODUCIBLE,
                                         .no_check = 1,
                                         .stream_count = local_workers,
                                         .streams = streams};
  gridgemm_request* requests[2];
  OK(gridgemm_gemm_async(alpha, a, b, beta, c[0], NULL, &requests[0]));
  OK(gridgemm_gemm_async(one, a, b, zero, c[1], &options, &requests[1]));

  gridgemm_outcome outcome = GRIDGEMM_INIT(gridgemm_outcome);
  OK(gridgemm_wait(requests[1], &outcome));
  EXPECT(outcome.tolerance == 0);
  expect_equal(c[1], product_of);
  OK(gridgemm_context_release(context));
  expect_equal(c[0], update_of);
  OK(gridgemm_wait(requests[0], &outcome));
  EXPECT(outcome.tolerance > 0);
  for (int i = 0; i < 2; ++i) {
    gridgemm_matrix_free(c[i]);
    gridgemm_request_free(requests[i]);
  }
}

static void the_check_tells_right_from_wrong(const gridgemm_matrix* a, const gridgemm_matrix* b) {
  gridgemm_matrix *old = make(m, n, c_of), *update = make(m, n, update_of), *product = make(m, n, product_of);
  OK(gridgemm_verify(alpha, a, b, beta, old, update, GRIDGEMM_MATH_NATIVE, NULL));
  OK(gridgemm_verify(one, a, b, zero, NULL, product, GRIDGEMM_MATH_NATIVE, NULL));
  gridgemm_outcome outcome = GRIDGEMM_INIT(gridgemm_outcome);
  const gridgemm_gemm_options loose = {.size = sizeof loose, .math = GRIDGEMM_MATH_FAST, .tolerance = 1e-3};
  const gridgemm_scalar nearly_one = {1 + 1e-4, 0};
  OK(gridgemm_verify_with_options(nearly_one, a, b, zero, NULL, product, &loose, &outcome));
  EXPECT(outcome.tolerance >= 1e-3 && outcome.residual <= outcome.tolerance);
  EXPECT(gridgemm_verify_with_options(nearly_one, a, b, zero, NULL, product, NULL, NULL) ==
         GRIDGEMM_CHECK_FAILED);
  EXPECT(gridgemm_verify(one, a, b, zero, NULL, update, GRIDGEMM_MATH_NATIVE, &outcome) ==
         GRIDGEMM_CHECK_FAILED);
  EXPECT(outcome.residual > outcome.tolerance && gridgemm_last_error_on_all_ranks() &&
         *gridgemm_last_error());
  gridgemm_matrix_free(old);
  gridgemm_matrix_free(update);
  gridgemm_matrix_free(product);
}

static void one_rank_gathers_into_its_own_array(const gridgemm_matrix* a) {
  double complex values[k][m + 2] = {{0}};
  const gridgemm_array arrays[local_workers] = {{rank == 0 ? values : NULL, m + 2}, {NULL, 0}};
  const gridgemm_layout layout = {.size = sizeof layout, .grid_rows = 1, .grid_cols = 1};
  gridgemm_matrix* whole;
  OK(gridgemm_matrix_wrap(context, m, k, GRIDGEMM_C128, &layout, local_workers, arrays, &whole));
  OK(gridgemm_redistribute(a, whole));
  for (int l = 0; l < k; ++l) {
    for (int i = 0; i < m + 2; ++i) EXPECT(values[l][i] == (rank == 0 && i < m ? a_of(i, l) : 0));
  }
  gridgemm_matrix_free(whole);
}

static int file_holds(const char* name, const char* text) {
  static char bytes[1 << 16];
  FILE* file = fopen(name, "rb");
  EXPECT(file != NULL);
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  for (size_t at = 0; at + strlen(text) <= size; ++at) {
    if (memcmp(bytes + at, text, strlen(text)) == 0) return 1;
  }
  return 0;
}

static void files_keep_matrices(const gridgemm_matrix* a, const gridgemm_matrix* b, const char* file) {
  if (rank == 0) remove(file);
  MPI_Barrier(MPI_COMM_WORLD);
  OK(gridgemm_write(a, file, NULL));
  REFUSED(gridgemm_write(b, file, NULL), file);
  const gridgemm_write_options overwrite = {.size = sizeof overwrite, .overwrite = 1};
  OK(gridgemm_write(b, file, &overwrite));

  gridgemm_matrix* copy;
  OK(gridgemm_read(context, file, NULL, &copy));
  expect_equal(copy, b_of);
  gridgemm_matrix_free(copy);

  const gridgemm_layout rows = {.size = sizeof rows, .grid_cols = 1, .tile_rows = 1};
  const gridgemm_read_options options = {.size = sizeof options, .type = GRIDGEMM_C64, .layout = &rows};
  OK(gridgemm_read(context, file, &options, &copy));
  gridgemm_matrix_info info = GRIDGEMM_INIT(gridgemm_matrix_info);
  gridgemm_part part = GRIDGEMM_INIT(gridgemm_part);
  OK(gridgemm_matrix_get_info(copy, &info));
  OK(gridgemm_matrix_get_part(copy, 0, &part));
  EXPECT(info.type == GRIDGEMM_C64 && info.rows == k && info.cols == n &&
         part.rows[0] == (int64_t)rank * local_workers);
  EXPECT(*(float complex*)part.array.data == b_of(part.rows[0], 0));
  gridgemm_matrix_free(copy);

  const gridgemm_write_options turned = {
      .size = sizeof turned, .overwrite = 1, .column_major = 1, .compress = 1};
  const gridgemm_read_options by_columns = {.size = sizeof by_columns, .column_major = 1};
  EXPECT(!file_holds(file, "column-major") && !file_holds(file, "deflate"));
  OK(gridgemm_write(b, file, &turned));
  EXPECT(file_holds(file, "column-major") &&
         file_holds(file, "deflate"));  // the marker, and the filter's name
  OK(gridgemm_read(context, file, &by_columns, &copy));
  expect_equal(copy, b_of);
  gridgemm_matrix_free(copy);
  const gridgemm_read_options both = {.size = sizeof both, .column_major = 1, .row_major = 1};
  EXPECT(gridgemm_read(context, file, &both, &copy) == GRIDGEMM_BAD_INPUT);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) remove(file);
}

static double complex lower_of(int64_t i, int64_t j) { return i < j ? 0 : i == j ? 1 : a_of(i, j); }

static double complex lower_times_c_of(int64_t i, int64_t j) {
  double complex sum = 0;
  for (int l = 0; l < m; ++l) sum += lower_of(i, l) * c_of(l, j);
  return sum;
}

/// The upper triangle of 3 (a a^T + a a^H).
static double complex rank_updates_of(int64_t i, int64_t j) {
  if (i > j) return c_of(i, j);
  double complex sum = 0;
  for (int l = 0; l < k; ++l) sum += 3 * a_of(i, l) * (a_of(j, l) + conj(a_of(j, l)));
  return sum;
}

/// The symmetric matrix of a's lower triangle, plus the Hermitian one.
static double complex mirrored_of(int64_t i, int64_t j) {
  return i > j ? 2 * a_of(i, j) : i == j ? a_of(i, i) + creal(a_of(i, i)) : 2 * creal(a_of(j, i));
}

static double complex c_times_mirrored_of(int64_t i, int64_t j) {
  double complex sum = 0;
  for (int l = 0; l < n; ++l) sum += c_of(i, l) * mirrored_of(l, j);
  return sum;
}

static void the_rest_of_level_3(const gridgemm_matrix* a) {
  gridgemm_matrix *square = make(m, m, a_of), *x = make(m, n, c_of), *c = make(m, m, c_of);
  gridgemm_outcome outcome = GRIDGEMM_INIT(gridgemm_outcome);
  OK(gridgemm_trmm(GRIDGEMM_LEFT, GRIDGEMM_LOWER, GRIDGEMM_UNIT, one, square, x, NULL, NULL));
  expect_equal(x, lower_times_c_of);
  OK(gridgemm_trsm(GRIDGEMM_LEFT, GRIDGEMM_LOWER, GRIDGEMM_UNIT, one, square, x, NULL, &outcome));
  expect_equal(x, c_of);
  EXPECT(outcome.tolerance > 0 && outcome.residual <= outcome.tolerance);
  REFUSED(gridgemm_trsm(GRIDGEMM_LEFT, 2, GRIDGEMM_UNIT, one, square, x, NULL, NULL), "triangle cannot be 2");

  OK(gridgemm_herk(GRIDGEMM_UPPER, 1, a, 0, c, NULL, NULL));
  OK(gridgemm_her2k(GRIDGEMM_UPPER, one, a, a, 1, c, NULL, NULL));
  OK(gridgemm_syrk(GRIDGEMM_UPPER, one, a, one, c, NULL, NULL));
  OK(gridgemm_syr2k(GRIDGEMM_UPPER, one, a, a, one, c, NULL, NULL));
  expect_equal(c, rank_updates_of);

  gridgemm_matrix *small = make(n, n, a_of), *y = make(m, n, c_of);
  OK(gridgemm_symm(GRIDGEMM_RIGHT, GRIDGEMM_LOWER, one, small, x, zero, y, NULL, NULL));
  OK(gridgemm_hemm(GRIDGEMM_RIGHT, GRIDGEMM_LOWER, one, small, x, one, y, NULL, NULL));
  expect_equal(y, c_times_mirrored_of);
  gridgemm_matrix* all[] = {square, x, c, small, y};
  for (int i = 0; i < 5; ++i) gridgemm_matrix_free(all[i]);
}

/// The one argument is a scratch file's name.
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  EXPECT(argc == 2);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  gridgemm_options options = on_the_cpu();
  options.device_count = local_workers;
  options.devices = (const int[]){0, 0};
  OK(gridgemm_context_create(MPI_COMM_WORLD, &options, &context));
  gridgemm_matrix *a = make(m, k, a_of), *b = make(k, n, b_of);

  the_context_has_the_devices_asked_for();
  a_fortran_handle_names_its_communicator();
  each_field_of_a_layout_counts();
  views_multiply();
  requests_complete(a, b);
  the_check_tells_right_from_wrong(a, b);
  one_rank_gathers_into_its_own_array(a);
  files_keep_matrices(a, b, argv[1]);
  the_rest_of_level_3(a);

  gridgemm_matrix_free(a);
  gridgemm_matrix_free(b);
  gridgemm_context_free(context);
  MPI_Finalize();
  return 0;
}
