#pragma once

#include <mpi.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gridgemm/outcome.hpp"
#include "gridgemm/types.hpp"

// gridgemm's C++ interface; docs/library.md is its manual. A call that is marked collective is made by all of
// a context's ranks, in one order and with the same arguments, but for pointers and what goes with them. One
// thread at a time may use a context and its matrices. Later versions add fields only at the ends of structs.

namespace gridgemm {

namespace detail {
class Context;
class Matrix;
struct Pending;
struct Inside;
}  // namespace detail

/// Such as "0.2.0".
const char* version();

/// All ranks give the same options, but for `devices`.
struct Options {
  BackendKind backend = BackendKind::automatic;
  TransportKind transport = TransportKind::automatic;
  std::vector<int> devices;          ///< this rank's workers; by default its share of the node's GPUs
  std::optional<Index> memory;       ///< cap per worker, in bytes; by default what is free
  std::optional<Index> host_memory;  ///< cap per rank
  bool one_worker = false;           ///< each rank drives one GPU: the caller's current one, if it has one
};

/// The workers of a communicator, with their streams, buffers, connections and recent plans. A worker is one
/// GPU, or a rank's CPU threads; they are numbered rank by rank. Copies share all this, which lives until the
/// last copy, matrix and request is gone. That may be after MPI_Finalize.
class Context {
 public:
  /// Collective. The communicator is duplicated.
  explicit Context(MPI_Comm comm, const Options& options = {});

  [[nodiscard]] BackendKind backend() const;       ///< never `automatic`
  [[nodiscard]] int workers() const;               ///< on all ranks together
  [[nodiscard]] std::vector<int> devices() const;  ///< of this rank's workers; 0 on the CPU

  /// Completes all requests, and frees the buffers that are kept between products. Collective.
  void release() const;

 private:
  friend detail::Inside;
  std::shared_ptr<detail::Context> context_;
};

/// A two-dimensional block-cyclic distribution over the first grid_rows x grid_cols workers, as in ScaLAPACK.
struct Layout {
  int grid_rows = 0;  ///< 0 for both: all workers, in the squarest grid. 0 for one: as many as fit.
  int grid_cols = 0;
  Index tile_rows = 128;
  Index tile_cols = 128;
  int source_row = 0;  ///< the place on the grid that has the first tile
  int source_col = 0;
  Order grid_order = Order::row_major;  ///< in which the workers fill the grid
  Order order = Order::column_major;    ///< of each worker's array
};

/// One worker's tiles, as one array in host memory or on that worker's GPU.
struct Array {
  void* data = nullptr;
  Index ld = 0;  ///< elements from one column to the next, or one row to the next; 0 for no gaps
};

/// What one worker holds of a matrix. Element (i, j) of the array is (rows[i], cols[j]) of the matrix.
struct Part {
  Array array;
  Order order = Order::column_major;
  bool on_gpu = false;
  bool conjugated = false;  ///< the matrix is a view whose elements are the conjugates of the array's
  std::vector<Index> rows;
  std::vector<Index> cols;
};

enum class Norm {
  frobenius,
  one,       ///< the largest sum of moduli in a column
  infinity,  ///< the largest in a row
};

/// A distributed matrix, or a view of one. Copies and views share the elements, and keep them alive.
class Matrix {
 public:
  /// Zeros, on the workers' devices. Collective.
  Matrix(const Context& context, Index rows, Index cols, Type type, const Layout& layout = {});

  /// The caller's own arrays, one for each of this rank's workers; one that owns nothing needs none. They
  /// must outlive the matrix, and be all in host memory or all on the GPUs. Collective.
  static Matrix wrap(const Context& context, Index rows, Index cols, Type type, const Layout& layout,
                     const std::vector<Array>& arrays);

  /// The identity. Collective.
  static Matrix eye(const Context& context, Index n, Type type = Type::f64, const Layout& layout = {});

  /// Uniform in [-1, 1), as is each part of a complex element. An element depends only on the seed, the type
  /// and its position. Collective.
  static Matrix random(const Context& context, Index rows, Index cols, Type type, std::uint64_t seed,
                       const Layout& layout = {});

  [[nodiscard]] Context context() const { return context_; }
  [[nodiscard]] Index rows() const;
  [[nodiscard]] Index cols() const;
  [[nodiscard]] Type type() const;

  /// With no 0 in its grid. A view's has the source and orders of the view, whose first tiles are shorter if
  /// it starts within a tile.
  [[nodiscard]] Layout layout() const;

  /// Views. They copy nothing, and are not collective.
  [[nodiscard]] Matrix sub(Index row, Index col, Index rows, Index cols) const;
  [[nodiscard]] Matrix with(Op op) const;

  /// One for each of this rank's workers. Not collective.
  [[nodiscard]] std::vector<Part> parts() const;

  // The rest are collective.

  /// New matrices on the devices, in layout(). A complex matrix cannot become a real one.
  [[nodiscard]] Matrix copy() const;
  [[nodiscard]] Matrix astype(Type type) const;

  /// These set the elements. `from` has this shape and any layout and type, and may overlap this.
  void assign(const Matrix& from) const;
  void fill(Scalar value) const;

  /// All ranks get these, in double precision, and with the same bits in any layout and on any back end.
  [[nodiscard]] std::vector<Scalar> diagonal() const;
  [[nodiscard]] Scalar trace() const;
  [[nodiscard]] Scalar sum() const;
  [[nodiscard]] std::vector<Scalar> row_sums() const;
  [[nodiscard]] std::vector<Scalar> column_sums() const;
  [[nodiscard]] double norm(Norm which = Norm::frobenius) const;

 private:
  friend detail::Inside;
  Matrix(Context context, detail::Matrix matrix, const Layout& layout);

  Context context_;
  std::shared_ptr<const detail::Matrix> matrix_;
};

// Arithmetic element by element, on matrices of one shape and context in any layouts. It is collective. As in
// NumPy and unlike in BLAS, 0 times NaN is NaN.

/// alpha * a + beta * b, and alpha * a: new matrices on the devices, in the layout of `a` and the smallest
/// type that holds the operands.
[[nodiscard]] Matrix add(Scalar alpha, const Matrix& a, Scalar beta, const Matrix& b);
[[nodiscard]] Matrix scale(Scalar alpha, const Matrix& a);

/// The same into `c`, which may overlap the others. It is computed in the type of `c`.
void add(Scalar alpha, const Matrix& a, Scalar beta, const Matrix& b, const Matrix& c);
void scale(Scalar alpha, const Matrix& a, const Matrix& c);

inline Matrix operator+(const Matrix& a, const Matrix& b) { return add(1, a, 1, b); }
inline Matrix operator-(const Matrix& a, const Matrix& b) { return add(1, a, -1, b); }
inline Matrix operator-(const Matrix& a) { return scale(-1, a); }
inline Matrix operator*(Scalar alpha, const Matrix& a) { return scale(alpha, a); }
inline Matrix operator*(const Matrix& a, Scalar alpha) { return scale(alpha, a); }
inline Matrix operator/(const Matrix& a, Scalar divisor) { return scale(1.0 / divisor, a); }

inline const Matrix& operator+=(const Matrix& a, const Matrix& b) {
  add(1, a, 1, b, a);
  return a;
}
inline const Matrix& operator-=(const Matrix& a, const Matrix& b) {
  add(1, a, -1, b, a);
  return a;
}
inline const Matrix& operator*=(const Matrix& a, Scalar alpha) {
  scale(alpha, a, a);
  return a;
}
inline const Matrix& operator/=(const Matrix& a, Scalar divisor) { return a *= 1.0 / divisor; }

struct GemmOptions {
  Math math = Math::fast;
  bool check = true;  ///< a result that fails the residual check throws Status::check_failed

  /// A cudaStream_t for each of this rank's workers. The product starts after what they hold now. With none,
  /// gemm() starts after all earlier work on the GPUs, and gemm_async() after their default streams.
  std::vector<void*> streams;

  /// An entry may err by this times the 2-norms of its row of `a` and its column of `b`, besides its own
  /// rounding. It needs fast or reproducible math.
  std::optional<double> tolerance;
};

/// c = alpha * a * b + beta * c, for matrices of one type and context in any layouts. `c` must not overlap
/// the others. It returns when the result is there and checked. Bad input leaves `c` as it was. Collective.
Outcome gemm(Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta, const Matrix& c,
             const GemmOptions& options = {});

/// a * b by gemm(), as a new matrix on the devices in the default layout. Collective.
[[nodiscard]] Matrix multiply(const Matrix& a, const Matrix& b, const GemmOptions& options = {});

/// A product that has been started. Destroying this does not stop it: wrapped arrays stay in use until it is
/// complete, as it is after Context::release(), or until the context is gone.
class Request {
 public:
  /// Completes it, check included. It may be called again, and gives the same answer. Collective.
  Outcome wait() const;  // NOLINT(modernize-use-nodiscard)

 private:
  friend detail::Inside;
  Request(Context context, std::shared_ptr<detail::Pending> pending);

  Context context_;
  std::shared_ptr<detail::Pending> pending_;
};

/// Starts gemm(). Until the request is complete, the caller must not touch `c` or change `a` and `b`. Other
/// calls of this library may: they first complete what is in their way, and throw if that fails. A product
/// that is planned with residues scans `a` and `b`, and may be finished, before this returns. Collective.
[[nodiscard]] Request gemm_async(Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta, const Matrix& c,
                                 const GemmOptions& options = {});

// The rest of level 3; see docs/level3.md. As with gemm(), these are collective, take any layouts and views,
// and return when the result is there and checked. They start after all earlier work on the GPUs. `triangle`
// is that of the view that is given, and the other one is neither read nor written.

/// c = alpha * a * a^T + beta * c, in one triangle. HERK takes a^H, and makes the diagonal real.
Outcome syrk(Triangle triangle, Scalar alpha, const Matrix& a, Scalar beta, const Matrix& c,
             const GemmOptions& options = {});
Outcome herk(Triangle triangle, double alpha, const Matrix& a, double beta, const Matrix& c,
             const GemmOptions& options = {});

/// c = alpha * a * b^T + alpha * b * a^T + beta * c, in one triangle. HER2K takes b^H and a^H, and conjugates
/// the second alpha.
Outcome syr2k(Triangle triangle, Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta, const Matrix& c,
              const GemmOptions& options = {});
Outcome her2k(Triangle triangle, Scalar alpha, const Matrix& a, const Matrix& b, double beta, const Matrix& c,
              const GemmOptions& options = {});

/// c = alpha * a * b + beta * c, or with b * a, where one triangle gives a symmetric or Hermitian `a`.
Outcome symm(Side side, Triangle triangle, Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta,
             const Matrix& c, const GemmOptions& options = {});
Outcome hemm(Side side, Triangle triangle, Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta,
             const Matrix& c, const GemmOptions& options = {});

/// b = alpha * a * b, or b * a, for a triangular `a`.
Outcome trmm(Side side, Triangle triangle, Diagonal diagonal, Scalar alpha, const Matrix& a, const Matrix& b,
             const GemmOptions& options = {});

/// b becomes the solution of a * x = alpha * b, or of x * a = alpha * b.
Outcome trsm(Side side, Triangle triangle, Diagonal diagonal, Scalar alpha, const Matrix& a, const Matrix& b,
             const GemmOptions& options = {});

/// Matrices of one shape, its pages, which follow one another in `matrix` as its lines do: one below another
/// if it is row-major, and side by side if it is column-major. So `matrix.with(op)` applies to each page.
struct Stack {
  Matrix matrix;
  Index pages = 1;
};

/// For each page of the result: result = reduce(alpha * a[rows] * diag(inner) * b + beta * c[rows]).
/// An operand with one page serves them all. A vector is a page with one row or one column.
struct Batch {
  Stack a;
  std::optional<Stack> b;  ///< without it, the product ends with diag(inner)
  Stack result;            ///< of the kept rows; a vector under `reduce`, and real under sumsq
  Scalar alpha = 1;
  Scalar beta = 0;
  std::optional<Stack> c;      ///< by default the result itself; one column serves all columns
  std::optional<Stack> inner;  ///< vectors; a zero drops its column of a and its row of b, even with NaN
  std::optional<std::vector<Index>> rows;  ///< to keep, in increasing order
  Reduction reduce = Reduction::none;
};

/// It returns when the result is there and checked. The result may be `c`, and overlaps nothing else.
/// Collective.
Outcome gemm(const Batch& batch, const GemmOptions& options = {});

/// Independent products of different sizes, of which the small ones run side by side. Collective.
std::vector<Outcome> gemm(const std::vector<Batch>& group, const GemmOptions& options = {});

/// Checks in O(n^2) that `c` is alpha * a * b + beta * old_c, within the error that `math` and `tolerance`
/// allow. `old_c` is not read when beta is 0. Collective.
[[nodiscard]] Verdict verify(Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta, const Matrix& old_c,
                             const Matrix& c, Math math = Math::fast, std::optional<double> tolerance = {});

/// to = from, for matrices of one shape and type in any two layouts and memories. Collective.
void redistribute(const Matrix& from, const Matrix& to);

// A matrix in an HDF5 file is named FILE[:DATASET]; see docs/files.md. These calls are collective.

struct ReadOptions {
  std::optional<Type> type;  ///< by default the file's own, and f64 for integers
  Layout layout;
  bool column_major = false;  ///< a file that carries no marker is stored transposed
  bool row_major = false;     ///< it is not: the default, but it must be said of R's files
};

struct WriteOptions {
  bool overwrite = false;     ///< replace the dataset; the file's other datasets always stay
  bool column_major = false;  ///< store it transposed, as a .mat file always does
  bool compress = false;
};

[[nodiscard]] Matrix read(const Context& context, const std::string& name, const ReadOptions& options = {});
void write(const Matrix& matrix, const std::string& name, const WriteOptions& options = {});

/// result = alpha * op_a(a) * op_b(b) + beta * c, on matrices in files, which need not fit in memory. They
/// may also be vectors, stacks or groups; see docs/batches.md.
struct FileProduct {
  std::string a;
  std::string b;  ///< may be empty when there is `inner`
  std::string c;  ///< empty when there is none; beta must then be 0
  std::string result;
  Scalar alpha = 1;
  Scalar beta = 0;
  Op op_a = Op::n;
  Op op_b = Op::n;
  std::optional<Type> type;  ///< by default the common type of the inputs, made complex if alpha or beta is
  Choices choices;
  bool overwrite = false;
  bool check = true;
  std::optional<double> checkpoint;  ///< seconds between saves; see docs/restart.md
  std::string inner;                 ///< weights along k; empty for none
  std::string rows;                  ///< a mask of op_a(a)'s rows; empty for all
  Reduction reduce = Reduction::none;
  bool column_major = false;  ///< inputs that carry no marker are stored transposed, and so is the result
  bool compress = false;
  bool row_major = false;  ///< as ReadOptions::row_major
};

/// The program's `multiply`. A result that fails the check is not written, and throws Status::check_failed.
Outcome gemm(const Context& context, const FileProduct& product, const Observer& observer = {});

/// The program's `verify`. Of the outcome, only shape, type, seconds and verdict are filled in.
[[nodiscard]] Outcome verify(const Context& context, const FileProduct& product,
                             const Observer& observer = {});

}  // namespace gridgemm
