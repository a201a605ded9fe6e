#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gridgemm/types.hpp"

namespace gridgemm {

/// What the check found.
struct Verdict {
  bool ok = true;
  double residual = 0;   ///< the largest error seen, relative to |alpha||A||B| + |beta||C|; may be infinite
  double tolerance = 0;  ///< its bound; see docs/check.md for both under a math that gives up accuracy
  std::string fault;     ///< when not ok: the entry at fault, its value, and what it should be
  Index unchecked_rows = 0;  ///< in which overflow kept some entry from being judged

  /// Whether every entry was judged, and none is wrong.
  [[nodiscard]] bool verified() const { return ok && unchecked_rows == 0; }
};

/// What a product ran as, and what came of it. The same on all ranks.
struct Outcome {
  /// The slowest rank's, in a job on files. A product in memory is not timed, and leaves them 0.
  struct Seconds {
    double read = 0;
    double multiply = 0;
    double verify = 0;
    double write = 0;
  };

  /// Where the seconds of a multiply from files went, as the mean over the workers that had work. Compute and
  /// the two exposed times do not overlap; what they leave is idle.
  struct Split {
    double compute = 0;
    double communication = 0;          ///< in collectives, hidden or not
    double exposed_communication = 0;  ///< that part of it with no compute beside it
    double exposed_io = 0;             ///< packing, loading and storing, with neither beside it
  };

  /// Bytes, for the largest worker or rank.
  struct Memory {
    Index planned = 0;
    Index peak = 0;
  };

  /// Where each operand's shares were during the product: "device", "host" or "file".
  struct Residences {
    std::string a;
    std::string b;
    std::string c;
  };

  /// How a job on files took one of its inputs. Of a group, it is the first member whose marker overrides the
  /// order that was given, or else the first.
  struct Input {
    std::string role;  ///< "a", "b", "c", "inner", "rows" or "result"
    std::string name;
    std::vector<Index> shape;  ///< as its producer shows it, so a column-major stack has its pages last
    std::string element;       ///< as it is stored, such as "i32"
    Order order = Order::row_major;
    std::string producer;  ///< whose marker gave the order; empty if it has none
  };

  Shape shape;
  Type type = Type::f64;
  std::string math = "native";  ///< what ran, which is "native" where "fast" fell back
  std::string math_reason;      ///< why, in a phrase; empty if that goes without saying
  int moduli = 0;               ///< of a product of residues
  int passes = 1;
  std::string algorithm;
  GridShape grid;
  Shape tile;
  Index block_rows = 0;  ///< of the part of C that a worker finishes at a time
  Index block_cols = 0;
  Index panel = 0;  ///< how much of k one step takes, at most
  int lookahead = 0;
  Residences residence;
  double predicted_seconds = 0;  ///< what the cost model expects of seconds.multiply
  Memory memory;
  Memory host_memory;
  Seconds seconds;
  Index bytes_received = 0;        ///< the most that any worker received from others in the product
  std::optional<Verdict> verdict;  ///< absent when the check was turned off
  Split split;
  double resumed_fraction = 0;  ///< of the product, that came from a checkpoint
  Index pages = 1;              ///< products in a batch; `shape` is that of one, or of the largest in a group
  bool gram = false;            ///< one triangle mirrors the other
  double operations = 0;        ///< of a job on files, by the usual count
  std::vector<Input> inputs;
  double fallback_fraction = 0;  ///< of C, that `moduli` did not serve: it ran native, or in further passes
};

enum class Phase { read, multiply, verify, write };

/// Hears how a job is going, on the calling thread. Any member may be empty.
struct Observer {
  /// Called once before the work. Measured fields are still zero.
  std::function<void(const Outcome&)> planned;
  /// Called often, with this rank's fraction of the phase. It must not communicate.
  std::function<void(Phase, double)> progress;
  /// Called once after the work, also when the check has failed and an error is about to be thrown.
  std::function<void(const Outcome&)> finished;
  /// Asked between the slabs of a product with a checkpoint. If it says so on any rank, all throw
  /// Status::stopped.
  std::function<bool()> should_stop;
  /// Told of what delays the job, such as another job or a damaged checkpoint, in a sentence.
  std::function<void(const std::string&)> note;
};

}  // namespace gridgemm
