// What the C interface does with mistakes, with structs of other versions, and outside MPI's lifetime.

#include <pthread.h>

#include "support.h"

static gridgemm_context* context;
static gridgemm_matrix *a, *c;

static void null_is_refused(void) {
  gridgemm_matrix* matrix = a;
  gridgemm_request* request;
  REFUSED(gridgemm_matrix_create(NULL, 1, 1, GRIDGEMM_F64, NULL, &matrix), "context is null");
  EXPECT(matrix == NULL && !gridgemm_last_error_on_all_ranks());
  REFUSED(gridgemm_context_create(MPI_COMM_WORLD, NULL, NULL), "handle is null");
  REFUSED(gridgemm_context_get_info(NULL, NULL), "context is null");
  REFUSED(gridgemm_context_release(NULL), "context is null");
  REFUSED(gridgemm_matrix_wrap(context, 1, 1, GRIDGEMM_F64, NULL, 1, NULL, &matrix), "arrays is null");
  REFUSED(gridgemm_matrix_sub(NULL, 0, 0, 1, 1, &matrix), "matrix is null");
  REFUSED(gridgemm_matrix_op(NULL, GRIDGEMM_OP_T, &matrix), "matrix is null");
  REFUSED(gridgemm_matrix_get_info(NULL, NULL), "matrix is null");
  REFUSED(gridgemm_matrix_get_part(NULL, 0, NULL), "matrix is null");
  REFUSED(gridgemm_gemm(one, a, NULL, zero, c, NULL, NULL), "b is null");
  REFUSED(gridgemm_gemm_async(one, a, a, zero, NULL, NULL, &request), "c is null");
  REFUSED(gridgemm_wait(NULL, NULL), "request is null");
  REFUSED(gridgemm_verify(one, a, a, one, NULL, c, GRIDGEMM_MATH_NATIVE, NULL), "old_c is null");
  REFUSED(gridgemm_redistribute(a, NULL), "to is null");
  REFUSED(gridgemm_read(context, NULL, NULL, &matrix), "name is null");
  REFUSED(gridgemm_write(a, NULL, NULL), "name is null");
  gridgemm_context_free(NULL);
  gridgemm_matrix_free(NULL);
  gridgemm_request_free(NULL);
}

static void numbers_out_of_range_are_refused(void) {
  gridgemm_context* other;
  gridgemm_matrix* matrix;
  const gridgemm_options backend = {.size = sizeof backend, .backend = 3};
  const gridgemm_options transport = {.size = sizeof transport, .transport = -1};
  const gridgemm_layout order = {.size = sizeof order, .order = 3};
  const gridgemm_gemm_options streams = {.size = sizeof streams, .stream_count = -1};
  REFUSED(gridgemm_context_create(MPI_COMM_WORLD, &backend, &other), "backend cannot be 3");
  REFUSED(gridgemm_context_create(MPI_COMM_WORLD, &transport, &other), "transport cannot be -1");
  REFUSED(gridgemm_matrix_create(context, 1, 1, 0, NULL, &matrix), "type cannot be 0");
  REFUSED(gridgemm_matrix_create(context, 1, 1, GRIDGEMM_F64, &order, &matrix), "order cannot be 3");
  REFUSED(gridgemm_matrix_op(a, 'T', &matrix), "op cannot be 84");
  REFUSED(gridgemm_matrix_get_part(a, 1, NULL), "local_worker is 1");
  REFUSED(gridgemm_matrix_get_part(a, -1, NULL), "local_worker is -1");
  REFUSED(gridgemm_gemm(one, a, a, zero, c, &streams, NULL), "streams cannot be -1");
  REFUSED(gridgemm_verify(one, a, a, zero, NULL, c, 5, NULL), "math cannot be 5");
}

static void structs_of_other_versions_work(void) {
  // An earlier version's struct ends sooner. What lies behind it is neither read nor written.
  gridgemm_matrix* matrix;
  const gridgemm_layout earlier = {.size = offsetof(gridgemm_layout, grid_order), .order = 99};
  OK(gridgemm_matrix_create(context, 2, 3, GRIDGEMM_F32, &earlier, &matrix));
  gridgemm_matrix_info info = {.size = offsetof(gridgemm_matrix_info, cols), .cols = -7};
  OK(gridgemm_matrix_get_info(matrix, &info));
  EXPECT(info.size == offsetof(gridgemm_matrix_info, cols) && info.rows == 2 && info.cols == -7);
  gridgemm_matrix_free(matrix);

  gridgemm_gemm_options options = {.size = offsetof(gridgemm_gemm_options, tolerance), .tolerance = 1e-3};
  OK(gridgemm_gemm(one, a, a, zero, c, &options, NULL));
  options.size = sizeof options;  // and a math of 0 is native
  REFUSED(gridgemm_gemm(one, a, a, zero, c, &options, NULL), "`tolerance` needs");

  struct {
    gridgemm_gemm_options known;
    int64_t added;
  } later = {.known.size = sizeof later};
  OK(gridgemm_gemm(one, a, a, zero, c, &later.known, NULL));
  later.added = 1;
  REFUSED(gridgemm_gemm(one, a, a, zero, c, &later.known, NULL), "does not have");

  const gridgemm_gemm_options unsized = {0};
  gridgemm_outcome outcome = {0};
  REFUSED(gridgemm_gemm(one, a, a, zero, c, &unsized, NULL), "GRIDGEMM_INIT");
  REFUSED(gridgemm_gemm(one, a, a, zero, c, NULL, &outcome), "GRIDGEMM_INIT");
}

static void all_ranks_learn_of_errors_and_go_on(void) {
  gridgemm_options options = on_the_cpu();
  options.transport = GRIDGEMM_TRANSPORT_NCCL;
  gridgemm_context* other = context;
  REFUSED(gridgemm_context_create(MPI_COMM_WORLD, &options, &other), "nccl");
  EXPECT(other == NULL && gridgemm_last_error_on_all_ranks());

  gridgemm_matrix* matrix;
  REFUSED(gridgemm_read(context, "no-such-file.h5", NULL, &matrix), "no-such-file.h5");
  EXPECT(gridgemm_last_error_on_all_ranks());
  OK(gridgemm_matrix_sub(a, 0, 0, 3, 4, &matrix));
  REFUSED(gridgemm_gemm(one, a, matrix, zero, c, NULL, NULL), "3x4");
  EXPECT(gridgemm_last_error_on_all_ranks());
  gridgemm_matrix_free(matrix);
  OK(gridgemm_gemm(one, a, a, zero, c, NULL, NULL));

  options = on_the_cpu();
  options.memory = 1 << 20;
  OK(gridgemm_context_create(MPI_COMM_WORLD, &options, &other));
  REFUSED(gridgemm_matrix_create(other, 2000, 2000, GRIDGEMM_F64, NULL, &matrix), "`memory`");
  EXPECT(gridgemm_last_error_on_all_ranks());
  gridgemm_context_free(other);
}

static void different_matrices_on_different_ranks_are_refused(void) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  gridgemm_matrix* like_a;
  OK(gridgemm_matrix_create(context, 300, 300, GRIDGEMM_F64, NULL, &like_a));
  REFUSED(gridgemm_gemm(one, a, rank == 0 ? a : like_a, zero, c, NULL, NULL), "on rank 0");
  EXPECT(gridgemm_last_error_on_all_ranks());
  gridgemm_matrix_free(like_a);
}

static void* fail_on_a_new_thread(void* unused) {
  EXPECT(*gridgemm_last_error() == '\0');
  REFUSED(gridgemm_wait(NULL, NULL), "request is null");
  return unused;
}

static void the_last_error_outlasts_successes_and_other_threads(void) {
  REFUSED(gridgemm_context_release(NULL), "context is null");
  OK(gridgemm_context_release(context));
  pthread_t thread;
  EXPECT(pthread_create(&thread, NULL, fail_on_a_new_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
  EXPECT(strcmp(gridgemm_last_error(), "context is null") == 0);
}

static void no_context_is_made_without_mpi(void) {
  gridgemm_context* other;
  REFUSED(gridgemm_context_create(MPI_COMM_WORLD, NULL, &other), "MPI");
  REFUSED(gridgemm_context_create_fortran(0, NULL, &other), "MPI");
}

int main(int argc, char** argv) {
  EXPECT(strcmp(gridgemm_version(), EXPECTED_VERSION) == 0);
  no_context_is_made_without_mpi();
  int threads;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
  REFUSED(gridgemm_context_create(MPI_COMM_NULL, NULL, &context), "communicator");
  const gridgemm_options options = on_the_cpu();
  OK(gridgemm_context_create(MPI_COMM_WORLD, &options, &context));
  OK(gridgemm_matrix_create(context, 300, 300, GRIDGEMM_F64, NULL, &a));
  OK(gridgemm_matrix_create(context, 300, 300, GRIDGEMM_F64, NULL, &c));

  null_is_refused();
  numbers_out_of_range_are_refused();
  structs_of_other_versions_work();
  all_ranks_learn_of_errors_and_go_on();
  different_matrices_on_different_ranks_are_refused();
  the_last_error_outlasts_successes_and_other_threads();

  // Every kind of handle outlives MPI, and the context goes first.
  gridgemm_request* request;
  OK(gridgemm_gemm_async(one, a, a, zero, c, NULL, &request));
  OK(gridgemm_wait(request, NULL));
  MPI_Finalize();
  no_context_is_made_without_mpi();
  REFUSED(gridgemm_gemm(one, a, a, zero, c, NULL, NULL), "MPI");
  gridgemm_context_free(context);
  gridgemm_matrix_free(a);
  gridgemm_matrix_free(c);
  gridgemm_request_free(request);
  return 0;
}
