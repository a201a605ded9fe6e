#ifndef GRIDGEMM_TESTS_C_SUPPORT_H
#define GRIDGEMM_TESTS_C_SUPPORT_H

#include <gridgemm/gridgemm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// Ends the rank at the first failure, upon which mpirun ends the others.
static inline void expect(int holds, const char* what, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: expected %s\n  the last error: %s\n", file, line, what, gridgemm_last_error());
  exit(1);
}

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
#define OK(call) EXPECT((call) == GRIDGEMM_OK)
#define REFUSED(call, text) \
  EXPECT((call) == GRIDGEMM_BAD_INPUT && strstr(gridgemm_last_error(), text) != NULL)

static const gridgemm_scalar zero = {0, 0};
static const gridgemm_scalar one = {1, 0};

static inline gridgemm_options on_the_cpu(void) {
  gridgemm_options options = GRIDGEMM_INIT(gridgemm_options);
  options.backend = GRIDGEMM_BACKEND_CPU;
  return options;
}

#endif
