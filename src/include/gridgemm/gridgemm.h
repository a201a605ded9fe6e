#ifndef GRIDGEMM_GRIDGEMM_H
#define GRIDGEMM_GRIDGEMM_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

// gridgemm's C interface; docs/c.md is its manual. A call that is marked collective is made by all of a
// context's ranks, in one order and with the same arguments, but for pointers and what goes with them. One
// thread at a time may use a context and its matrices. Indices start at 0.

/// Initializes a struct whose first field is `size`: `gridgemm_layout l = GRIDGEMM_INIT(gridgemm_layout);`.
/// Later versions add fields at its end, and learn from `size` which of them the caller has. A field that is
/// 0 has its default. A pointer to such a struct may be null, for all defaults or for no result.
#ifdef __cplusplus
#define GRIDGEMM_INIT(type)    \
  [] {                         \
    type value{};              \
    value.size = sizeof value; \
    return value;              \
  }()
#else
#define GRIDGEMM_INIT(type) \
  { .size = sizeof(type) }
#endif

#ifdef __cplusplus
extern "C" {
#endif

// These are passed as int, whose size no compiler option changes.
enum { GRIDGEMM_OK, GRIDGEMM_FAILURE, GRIDGEMM_BAD_INPUT, GRIDGEMM_CHECK_FAILED };
enum { GRIDGEMM_F32 = 1, GRIDGEMM_F64, GRIDGEMM_C64, GRIDGEMM_C128 };
enum { GRIDGEMM_OP_N, GRIDGEMM_OP_T, GRIDGEMM_OP_C };
enum { GRIDGEMM_COLUMN_MAJOR = 1, GRIDGEMM_ROW_MAJOR };
enum { GRIDGEMM_UPPER, GRIDGEMM_LOWER };
enum { GRIDGEMM_LEFT, GRIDGEMM_RIGHT };
enum { GRIDGEMM_NON_UNIT, GRIDGEMM_UNIT };
enum { GRIDGEMM_BACKEND_AUTO, GRIDGEMM_BACKEND_CUDA, GRIDGEMM_BACKEND_CPU };
enum { GRIDGEMM_TRANSPORT_AUTO, GRIDGEMM_TRANSPORT_NCCL, GRIDGEMM_TRANSPORT_MPI };
enum {
  GRIDGEMM_MATH_NATIVE,
  GRIDGEMM_MATH_FAST,
  GRIDGEMM_MATH_REPRODUCIBLE,
  GRIDGEMM_MATH_TF32,
  GRIDGEMM_MATH_BF16
};

// Handles. A call that fails to make one sets it to null. Each keeps alive what it needs of the others, so
// they may be freed in any order, also after MPI_Finalize. Freeing null does nothing.
typedef struct gridgemm_context gridgemm_context;
typedef struct gridgemm_matrix gridgemm_matrix;
typedef struct gridgemm_request gridgemm_request;

void gridgemm_context_free(gridgemm_context* context);
void gridgemm_matrix_free(gridgemm_matrix* matrix);
/// This does not stop the product. Its wrapped arrays stay in use until the context is released or gone.
void gridgemm_request_free(gridgemm_request* request);

/// Such as "0.2.0".
const char* gridgemm_version(void);

/// Why this thread's last failed call failed, or "". The text stays until its next failure.
const char* gridgemm_last_error(void);

/// 1 if every rank is known to have got that same error, so that all can go on or leave cleanly. After any
/// other error from a collective call, the other ranks may be waiting for this one.
int gridgemm_last_error_on_all_ranks(void);

// Each function below returns GRIDGEMM_OK, or the kind of its error.

/// All ranks give the same options, but for the devices.
typedef struct gridgemm_options {
  size_t size;
  int backend;
  int transport;
  int one_worker;  ///< each rank drives one GPU: the caller's current one, if it has one
  int device_count;
  const int* devices;   ///< this rank's workers; by default its share of the node's GPUs
  int64_t memory;       ///< cap per worker, in bytes; by default what is free
  int64_t host_memory;  ///< cap per rank
} gridgemm_options;

/// The communicator is duplicated. Collective.
int gridgemm_context_create(MPI_Comm comm, const gridgemm_options* options, gridgemm_context** context);
int gridgemm_context_create_fortran(MPI_Fint comm, const gridgemm_options* options,
                                    gridgemm_context** context);

/// A worker is one GPU, or a rank's CPU threads. Workers are numbered rank by rank.
typedef struct gridgemm_context_info {
  size_t size;
  int backend;         ///< never GRIDGEMM_BACKEND_AUTO
  int workers;         ///< on all ranks together
  int local_workers;   ///< on this rank
  const int* devices;  ///< of this rank's workers, until the context is freed; 0 on the CPU
} gridgemm_context_info;

int gridgemm_context_get_info(const gridgemm_context* context, gridgemm_context_info* info);

/// Completes all requests, and frees the buffers that are kept between products. Collective.
int gridgemm_context_release(gridgemm_context* context);

/// A two-dimensional block-cyclic distribution over the first grid_rows x grid_cols workers, as in ScaLAPACK.
typedef struct gridgemm_layout {
  size_t size;
  int grid_rows;  ///< 0 for both: all workers, in the squarest grid. 0 for one: as many as fit.
  int grid_cols;
  int64_t tile_rows;  ///< by default 128
  int64_t tile_cols;
  int source_row;  ///< the place on the grid that has the first tile
  int source_col;
  int grid_order;  ///< in which the workers fill the grid; by default GRIDGEMM_ROW_MAJOR
  int order;       ///< of each worker's array; by default GRIDGEMM_COLUMN_MAJOR
} gridgemm_layout;

/// One worker's tiles, as one array in host memory or on that worker's GPU.
typedef struct gridgemm_array {
  void* data;
  int64_t ld;  ///< elements from one column to the next, or one row to the next; 0 for no gaps
} gridgemm_array;

/// Zeros, on the workers' devices. Collective.
int gridgemm_matrix_create(gridgemm_context* context, int64_t rows, int64_t cols, int type,
                           const gridgemm_layout* layout, gridgemm_matrix** matrix);

/// The caller's own arrays, one for each of this rank's workers; one that owns nothing needs none. They must
/// outlive the matrix, and be all in host memory or all on the GPUs. Collective.
int gridgemm_matrix_wrap(gridgemm_context* context, int64_t rows, int64_t cols, int type,
                         const gridgemm_layout* layout, int array_count, const gridgemm_array* arrays,
                         gridgemm_matrix** matrix);

/// Views, which share the matrix's elements.
int gridgemm_matrix_sub(const gridgemm_matrix* matrix, int64_t row, int64_t col, int64_t rows, int64_t cols,
                        gridgemm_matrix** view);
int gridgemm_matrix_op(const gridgemm_matrix* matrix, int op, gridgemm_matrix** view);

typedef struct gridgemm_matrix_info {
  size_t size;
  int type;
  int64_t rows;
  int64_t cols;
} gridgemm_matrix_info;

int gridgemm_matrix_get_info(const gridgemm_matrix* matrix, gridgemm_matrix_info* info);

/// What one worker holds of a matrix. Element (i, j) of the array is (rows[i], cols[j]) of the matrix. The
/// pointers are valid until the matrix's handle is freed.
typedef struct gridgemm_part {
  size_t size;
  gridgemm_array array;
  int order;
  int on_gpu;
  int conjugated;  ///< the matrix is a view whose elements are the conjugates of the array's
  int64_t row_count;
  int64_t col_count;
  const int64_t* rows;
  const int64_t* cols;
} gridgemm_part;

/// `local_worker` counts this rank's workers, from 0.
int gridgemm_matrix_get_part(const gridgemm_matrix* matrix, int local_worker, gridgemm_part* part);

/// alpha and beta, whatever the matrices' type.
typedef struct gridgemm_scalar {
  double re;
  double im;
} gridgemm_scalar;

typedef struct gridgemm_gemm_options {
  size_t size;
  int math;      ///< 0 is GRIDGEMM_MATH_NATIVE, so in C that is the default, and not GRIDGEMM_MATH_FAST
  int no_check;  ///< skips the residual check

  /// A cudaStream_t for each of this rank's workers. The product starts after what they hold now. With none,
  /// gridgemm_gemm starts after all earlier work on the GPUs, and gridgemm_gemm_async after their default
  /// streams.
  int stream_count;
  void* const* streams;

  /// An entry may err by this times the 2-norms of its row of `a` and its column of `b`, besides its own
  /// rounding. It needs GRIDGEMM_MATH_FAST or GRIDGEMM_MATH_REPRODUCIBLE. 0 for none.
  double tolerance;
} gridgemm_gemm_options;

/// What came of a product. The same on all ranks, and 0 if the check was skipped.
typedef struct gridgemm_outcome {
  size_t size;
  double residual;         ///< the largest error that the check saw, relative to |alpha||A||B| + |beta||C|
  double tolerance;        ///< its bound; see docs/check.md for both under a math that gives up accuracy
  int64_t unchecked_rows;  ///< in which overflow kept some entry from being judged
} gridgemm_outcome;

/// c = alpha * a * b + beta * c, for matrices of one type and context in any layouts. `c` must not overlap
/// the others. It returns when the result is there and checked. Bad input leaves `c` as it was. Collective.
int gridgemm_gemm(gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                  gridgemm_scalar beta, gridgemm_matrix* c, const gridgemm_gemm_options* options,
                  gridgemm_outcome* outcome);

/// Starts gridgemm_gemm. Until the request is complete, the caller must not touch `c` or change `a` and `b`.
/// Other calls of this library may: they first complete what is in their way, and fail if that does.
/// Collective.
int gridgemm_gemm_async(gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                        gridgemm_scalar beta, gridgemm_matrix* c, const gridgemm_gemm_options* options,
                        gridgemm_request** request);

/// Completes a request, check included. It may be called again, and gives the same answer. Collective.
int gridgemm_wait(gridgemm_request* request, gridgemm_outcome* outcome);

// The rest of level 3; see docs/level3.md. These are collective, and start after all earlier work on the
// GPUs. `triangle` is that of the view that is given, and the other one is neither read nor written.

/// c = alpha * a * a^T + beta * c, in one triangle. HERK takes a^H, and makes the diagonal real.
int gridgemm_syrk(int triangle, gridgemm_scalar alpha, const gridgemm_matrix* a, gridgemm_scalar beta,
                  gridgemm_matrix* c, const gridgemm_gemm_options* options, gridgemm_outcome* outcome);
int gridgemm_herk(int triangle, double alpha, const gridgemm_matrix* a, double beta, gridgemm_matrix* c,
                  const gridgemm_gemm_options* options, gridgemm_outcome* outcome);

/// c = alpha * a * b^T + alpha * b * a^T + beta * c, in one triangle. HER2K takes b^H and a^H, and conjugates
/// the second alpha.
int gridgemm_syr2k(int triangle, gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                   gridgemm_scalar beta, gridgemm_matrix* c, const gridgemm_gemm_options* options,
                   gridgemm_outcome* outcome);
int gridgemm_her2k(int triangle, gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                   double beta, gridgemm_matrix* c, const gridgemm_gemm_options* options,
                   gridgemm_outcome* outcome);

/// c = alpha * a * b + beta * c, or with b * a, where one triangle gives a symmetric or Hermitian `a`.
int gridgemm_symm(int side, int triangle, gridgemm_scalar alpha, const gridgemm_matrix* a,
                  const gridgemm_matrix* b, gridgemm_scalar beta, gridgemm_matrix* c,
                  const gridgemm_gemm_options* options, gridgemm_outcome* outcome);
int gridgemm_hemm(int side, int triangle, gridgemm_scalar alpha, const gridgemm_matrix* a,
                  const gridgemm_matrix* b, gridgemm_scalar beta, gridgemm_matrix* c,
                  const gridgemm_gemm_options* options, gridgemm_outcome* outcome);

/// b = alpha * a * b, or b * a, for a triangular `a`.
int gridgemm_trmm(int side, int triangle, int diagonal, gridgemm_scalar alpha, const gridgemm_matrix* a,
                  gridgemm_matrix* b, const gridgemm_gemm_options* options, gridgemm_outcome* outcome);

/// b becomes the solution of a * x = alpha * b, or of x * a = alpha * b.
int gridgemm_trsm(int side, int triangle, int diagonal, gridgemm_scalar alpha, const gridgemm_matrix* a,
                  gridgemm_matrix* b, const gridgemm_gemm_options* options, gridgemm_outcome* outcome);

/// Checks in O(n^2) that `c` is alpha * a * b + beta * old_c, within the error that `math` allows. If not, it
/// fills in `outcome` all the same, and returns GRIDGEMM_CHECK_FAILED. `old_c` may be null when beta is 0.
/// Collective.
int gridgemm_verify(gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                    gridgemm_scalar beta, const gridgemm_matrix* old_c, const gridgemm_matrix* c, int math,
                    gridgemm_outcome* outcome);

/// The same, within the error that the `math` and the `tolerance` of a product's options allow. Collective.
int gridgemm_verify_with_options(gridgemm_scalar alpha, const gridgemm_matrix* a, const gridgemm_matrix* b,
                                 gridgemm_scalar beta, const gridgemm_matrix* old_c, const gridgemm_matrix* c,
                                 const gridgemm_gemm_options* options, gridgemm_outcome* outcome);

/// to = from, for matrices of one shape and type in any two layouts and memories. Collective.
int gridgemm_redistribute(const gridgemm_matrix* from, gridgemm_matrix* to);

// A matrix in an HDF5 file is named FILE[:DATASET]; see docs/files.md. These calls are collective.

typedef struct gridgemm_read_options {
  size_t size;
  int type;  ///< by default the file's own, and GRIDGEMM_F64 for integers
  const gridgemm_layout* layout;
  int64_t column_major;  ///< a file that carries no marker is stored transposed
  int64_t row_major;     ///< it is not: the default, but it must be said of R's files
} gridgemm_read_options;

typedef struct gridgemm_write_options {
  size_t size;
  int64_t overwrite;     ///< replace the dataset; the file's other datasets always stay
  int64_t column_major;  ///< store it transposed, as a .mat file always does
  int64_t compress;      ///< with shuffle and gzip
} gridgemm_write_options;

int gridgemm_read(gridgemm_context* context, const char* name, const gridgemm_read_options* options,
                  gridgemm_matrix** matrix);
int gridgemm_write(const gridgemm_matrix* matrix, const char* name, const gridgemm_write_options* options);

#ifdef __cplusplus
}
#endif

#endif
