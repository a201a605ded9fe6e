// Threads that have a context each use files at the same time, though HDF5 is not thread-safe.

#include <pthread.h>

#include "support.h"

enum { thread_count = 4, side = 40 };

typedef struct {
  gridgemm_context* context;
  char file[4096];
  double value;
} job;

static double* first_element(const gridgemm_matrix* matrix) {
  gridgemm_part part = GRIDGEMM_INIT(gridgemm_part);
  OK(gridgemm_matrix_get_part(matrix, 0, &part));
  return part.array.data;
}

static void* write_and_read(void* argument) {
  const job* own = argument;
  gridgemm_write_options options = GRIDGEMM_INIT(gridgemm_write_options);
  options.overwrite = 1;
  gridgemm_matrix* written;
  OK(gridgemm_matrix_create(own->context, side, side, GRIDGEMM_F64, NULL, &written));
  *first_element(written) = own->value;
  OK(gridgemm_write(written, own->file, &options));
  for (int i = 0; i < 200; ++i) {
    gridgemm_matrix* found;
    OK(gridgemm_read(own->context, own->file, NULL, &found));
    EXPECT(*first_element(found) == own->value);
    gridgemm_matrix_free(found);
  }
  gridgemm_matrix_free(written);
  return NULL;
}

int main(int argc, char** argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  EXPECT(argc == 2 && level == MPI_THREAD_MULTIPLE);
  const gridgemm_options options = on_the_cpu();
  job jobs[thread_count];
  pthread_t threads[thread_count];
  for (int i = 0; i < thread_count; ++i) {
    OK(gridgemm_context_create(MPI_COMM_SELF, &options, &jobs[i].context));
    snprintf(jobs[i].file, sizeof jobs[i].file, "%s%d.h5", argv[1], i);
    jobs[i].value = i + 1;
  }
  for (int i = 0; i < thread_count; ++i)
    EXPECT(pthread_create(&threads[i], NULL, write_and_read, &jobs[i]) == 0);
  for (int i = 0; i < thread_count; ++i) {
    EXPECT(pthread_join(threads[i], NULL) == 0);
    EXPECT(remove(jobs[i].file) == 0);
    gridgemm_context_free(jobs[i].context);
  }
  MPI_Finalize();
  return 0;
}
