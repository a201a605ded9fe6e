#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace gridgemm {

/// Every index, extent and byte count. Indices start at 0.
using Index = std::int64_t;

/// alpha and beta, whatever the matrices' type.
using Scalar = std::complex<double>;

/// The element types. c64 is a pair of f32, and c128 a pair of f64.
enum class Type { f32, f64, c64, c128 };

/// What is applied to an operand: nothing, the transpose, or the conjugate transpose.
enum class Op { n, t, c };

/// Which elements lie next to each other: a column's, as in Fortran, or a row's, as in C and HDF5.
enum class Order { column_major, row_major };

/// Which half of a square matrix is read or written, with the diagonal.
enum class Triangle { upper, lower };

/// On which side of the other operand a symmetric or triangular matrix stands.
enum class Side { left, right };

/// A unit diagonal is taken to hold ones, and is not read.
enum class Diagonal { non_unit, unit };

/// A product's extents: op(A) is m x k, op(B) is k x n, and C is m x n.
struct Shape {
  Index m = 0;
  Index n = 0;
  Index k = 0;

  friend constexpr bool operator==(const Shape& x, const Shape& y) {
    return x.m == y.m && x.n == y.n && x.k == y.k;
  }
};

/// Workers along m, along n, and along k.
struct GridShape {
  int rows = 1;
  int cols = 1;
  int layers = 1;

  [[nodiscard]] Index size() const { return Index{rows} * cols * layers; }
  friend constexpr bool operator==(const GridShape& x, const GridShape& y) {
    return x.rows == y.rows && x.cols == y.cols && x.layers == y.layers;
  }
};

/// A family of grids, named for what does not move.
enum class Algorithm {
  stationary_c,  ///< one layer: SUMMA
  stationary_a,  ///< one grid column: B is broadcast and C reduced
  stationary_b,  ///< one grid row: A is broadcast and C reduced
  split_k,       ///< several layers: 2.5D, up to 3D
};

enum class Math {
  native,        ///< the vendor's GEMM
  fast,          ///< 8-bit residues where they are as accurate as that and quicker; otherwise native
  reproducible,  ///< always residues: the same bits on any grid and back end
  tf32,          ///< for f32: tensor cores, which keep 11 bits of each operand
  bf16,          ///< likewise, with 8 bits
};

/// What stands for a result's rows: each column's sum, or the sum of its squared magnitudes.
enum class Reduction { none, sum, sumsq };

enum class BackendKind { automatic, cuda, cpu };
enum class TransportKind { automatic, nccl, mpi };

/// What the user has fixed. The planner chooses the rest.
struct Choices {
  std::optional<GridShape> grid;
  std::optional<Index> tile;
  std::optional<int> lookahead;  ///< steps whose panels are fetched ahead of the one being multiplied
  std::optional<Algorithm> algorithm;
  Math math = Math::fast;
  std::optional<int> moduli;  ///< instead of the number that the data needs
  /// An entry may err by this times the 2-norms of its row of op(A) and its column of op(B).
  std::optional<double> tolerance;
};

/// Why a call failed. The values are the program's exit statuses.
enum class Status { failure = 1, bad_input = 2, check_failed = 3, stopped = 75 };

/// What lies behind a status, where a caller can act on it.
enum class Cause {
  other,
  out_of_memory,  ///< the same call may succeed once memory has been freed
  disk,           ///< a read or a write failed, which says nothing of what the file holds
};

/// The one exception that the library throws.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message, bool on_all_ranks = false, Cause cause = Cause::other,
        std::optional<int> rank = {})
      : std::runtime_error(message),
        status_(status),
        on_all_ranks_(on_all_ranks),
        cause_(cause),
        rank_(rank) {}

  [[nodiscard]] Status status() const { return status_; }
  [[nodiscard]] Cause cause() const { return cause_; }

  /// The rank that the message blames: the first that had the fault, if some had none.
  [[nodiscard]] std::optional<int> rank() const { return rank_; }

  /// Whether every rank throws this same error, so that all can go on or leave cleanly. After any other error
  /// from a collective call the other ranks may be waiting for this one, and the job must be aborted.
  [[nodiscard]] bool on_all_ranks() const { return on_all_ranks_; }

 private:
  Status status_;
  bool on_all_ranks_;
  Cause cause_;
  std::optional<int> rank_;
};

}  // namespace gridgemm
