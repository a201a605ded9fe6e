#include "cli/options/options.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/option_values.hpp"
#include "routines/gemm/arithmetic.hpp"

namespace gridgemm::detail {
namespace {

using enum Command;
using Text = const std::string&;

constexpr std::array commands{
    CommandSpec{multiply, "multiply", "A B [MORE...] -o OUT",
                "Compute alpha * op(A) * op(B) + beta * C from files",
                R"(  mpirun -np 4 gridgemm multiply in.h5:/A in.h5:/B -o out.h5:/C
  gridgemm multiply x.h5 y.h5 --op-a c --alpha 1+2i -o out.h5 --report run.json
  gridgemm multiply a.h5 b.h5 --c sum.h5:/S --beta 1 -o sum.h5:/S --overwrite
  gridgemm multiply x.h5 models.h5 --c y.h5 --beta -1 --rows train.h5 --reduce sumsq -o errors.h5
  gridgemm multiply stack.h5 --inner scales.h5 -o scaled.h5
  gridgemm multiply in.h5:/Q in.h5:/A in.h5:/Q --ops t,n,n -o projected.h5
  gridgemm multiply --config run.toml)"},
    CommandSpec{verify, "verify", "A B [MORE...] RESULT", "Check a product that is in a file",
                R"(  gridgemm verify in.h5:/A in.h5:/B out.h5:/C
  gridgemm verify x.h5 y.h5 out.h5 --op-a c --alpha 1+2i)"},
    CommandSpec{generate, "generate", "OUT --shape MxN", "Write a random matrix, the same on any grid",
                R"(  gridgemm generate in.h5:/A --shape 4096x1024 --seed 1
  gridgemm generate in.h5:/B --shape 1024x2048 --seed 2 --type c64)"},
    CommandSpec{bench, "bench", "--shape MxNxK | --size START:STOP:STEP",
                "Time products in memory, beside the vendor's GEMM",
                R"(  gridgemm bench --size 4096:16384:4096 --report sweep.jsonl
  mpirun -np 4 gridgemm bench --shape 8192x8192x512 --shape 512x512x1e5 --type f32
  gridgemm bench --shape 512x1x512 --pages 1000
  gridgemm bench --shape 1e6x25x256 --pages 50 --shared a --rows 0.2 --inner 0.2 --reduce sumsq)"},
    CommandSpec{plan, "plan", "(A B | --shape MxNxK) (--nodes N | --workers N)",
                "Predict a multiply's plan, time and node-hours; needs no GPU",
                R"(  gridgemm plan in.h5:/A in.h5:/B -o out.h5:/C --nodes 1,2,4,8 --machine cluster
  gridgemm plan --shape 1e5x1e5x1e5 --workers 64 --machine here.toml
  gridgemm plan --shape 512x512x1e8 --gram --op-a t --workers 8 --memory 16GiB --report plan.json)"},
    CommandSpec{calibrate, "calibrate", "-o FILE.toml",
                "Measure this machine, and write a file for --machine",
                "  mpirun -np 8 gridgemm calibrate -o here.toml"},
    CommandSpec{info, "info", "", "Show versions and where each worker runs, and test the links",
                "  mpirun -np 4 gridgemm info"},
    CommandSpec{selftest, "selftest", "", "Test each algorithm on these workers and links, and time it",
                R"(  mpirun -np 4 gridgemm selftest
  gridgemm selftest --machine here.toml --report selftest.json)"},
    CommandSpec{ls, "ls", "FILE", "List a file's matrices with shape, type and order; needs no GPU",
                R"(  gridgemm ls data.mat
  gridgemm ls fortran.h5:/runs --column-major)"},
};

template <class T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

Reduction parse_reduction(Text text) {
  return parse_word(text, std::array{"sum", "sumsq"}) == 0 ? Reduction::sum : Reduction::sumsq;
}

void add_ops(Settings& settings, Text text) {
  for (std::size_t from = 0; from <= text.size();) {
    const std::size_t comma = std::min(text.find(',', from), text.size());
    settings.ops.push_back(parse_name<Op>(text.substr(from, comma - from)));
    from = comma + 1;
  }
}

std::vector<OptionSpec> declare_options() {
  const std::vector all{multiply, verify, generate, bench, plan, calibrate, info, selftest};
  const std::vector on_workers{multiply, verify, generate, bench, calibrate, info, selftest};
  const std::vector jobs{multiply, verify, generate, bench, plan};
  const std::vector products{multiply, verify, bench, plan};
  const std::vector planned{multiply, bench, plan};
  const std::vector on_files{multiply, verify};
  const std::vector only_multiply{multiply};
  const std::vector only_bench{bench};
  const auto set_result = [](Settings& s, Text text) { s.product.result = text; };
  const auto set_overwrite = [](Settings& s, Text text) { s.product.overwrite = parse_bool(text); };
  const auto set_column_major = [](Settings& s, Text text) { s.product.column_major = parse_bool(text); };
  constexpr Index most_int = std::numeric_limits<int>::max();
  std::vector<OptionSpec> options;
  const auto section = [&](std::string_view subject, std::initializer_list<OptionSpec> specs) {
    for (const OptionSpec& spec : specs) options.emplace_back(spec).subject = subject;
  };

  // clang-format off
  section("The product", {
      {"a", "A", Form::path, on_files, "The left matrix, vector, stack or group, as FILE[:DATASET]",
       [](Settings& s, Text text) { s.product.a = text; }, Need::positional},
      {"b", "B", Form::path, on_files, "The right one; may be left out with --inner",
       [](Settings& s, Text text) { s.product.b = text; }, Need::positional},
      {"a", "FILE", Form::path, {ls}, "The file to list, or a part of it as FILE:GROUP",
       [](Settings& s, Text text) { s.product.a = text; }, Need::positional},
      {"result", "RESULT", Form::path, {verify}, "The product to check, which is the last name", set_result, Need::positional},
      {"more", "MORE", Form::paths, on_files, "Further factors of a chain, which runs in the cheapest order",
       [](Settings& s, Text text) { s.more.push_back(text); }, Need::positional},
      {"shape", "[[PAGESx]Mx]N", Form::value, {generate}, "Of a vector, a matrix or a stack",
       [](Settings& s, Text text) { s.extents = parse_extents(text); }, Need::required},
      {"shape", "MxNxK", Form::list, only_bench, "A product to time; may be repeated",
       [](Settings& s, Text text) { s.shapes.push_back(parse_shape(text)); }, Need::optional, "", "size"},
      {"a", "A", Form::path, {plan}, "The left matrix, as multiply takes it; only its header is read",
       [](Settings& s, Text text) { s.product.a = text; }, Need::positional, "", "shape"},
      {"b", "B", Form::path, {plan}, "The right one",
       [](Settings& s, Text text) { s.product.b = text; }, Need::positional},
      {"shape", "MxNxK", Form::value, {plan}, "The product to plan, in place of A and B",
       [](Settings& s, Text text) { s.shapes = {parse_shape(text)}; }},
      {"gram", "", Form::toggle, {plan}, "With --shape: B is A; needs m = n, and t or c for one of --op-a and --op-b",
       [](Settings& s, Text text) { s.plan.gram = parse_bool(text); }},
      {"size", "START:STOP:STEP", Form::list, only_bench, "Square products, or just N; may be repeated",
       [](Settings& s, Text text) { append(s.shapes, parse_sweep(text)); }, Need::optional, "", "shape"},
      {"alpha", "X", Form::value, {multiply, verify, plan}, "Scales the product: 2, -0.5 or 1+2i (default 1)",
       [](Settings& s, Text text) { s.product.alpha = parse_scalar(text); }},
      {"beta", "X", Form::value, {multiply, verify, plan}, "Scales the matrix given by --c",
       [](Settings& s, Text text) { s.product.beta = parse_scalar(text); }},
      {"c", "FILE[:DATASET]", Form::path, {multiply, verify, plan}, "The matrix to add; needs --beta",
       [](Settings& s, Text text) { s.product.c = text; }},
      {"op-a", "n|t|c", Form::value, products, "A as it is (default), transposed, or conjugate-transposed",
       [](Settings& s, Text text) { s.product.op_a = parse_name<Op>(text); }},
      {"op-b", "n|t|c", Form::value, products, "The same for B",
       [](Settings& s, Text text) { s.product.op_b = parse_name<Op>(text); }},
      {"ops", "t,n,n", Form::list, on_files, "One of n, t and c for each factor, in place of those two", add_ops},
      {"type", "f32|f64|c64|c128", Form::value, jobs, "Element type (default: the inputs', or f64)",
       [](Settings& s, Text text) { s.product.type = parse_name<Type>(text); }},
      {"seed", "N", Form::value, {generate, bench}, "Selects the random values (default 0)",
       [](Settings& s, Text text) { s.seed = parse_integer(text, 0, std::numeric_limits<Index>::max()); }},
      {"gram", "", Form::toggle, only_bench, "B is A; needs m = n, and t or c for one of --op-a and --op-b",
       [](Settings& s, Text text) { s.timing.batching.gram = parse_bool(text); }},
  });
  section("Batches, weights and reductions", {
      {"inner", "FILE[:DATASET]", Form::path, on_files, "Weights along k; a zero drops that column of op(A)",
       [](Settings& s, Text text) { s.product.inner = text; }},
      {"rows", "FILE[:DATASET]", Form::path, on_files, "A mask of the rows of op(A), and of --c, to keep",
       [](Settings& s, Text text) { s.product.rows = text; }},
      {"reduce", "sum|sumsq", Form::value, on_files, "Gives each column's sum, or sum of squares, for its rows",
       [](Settings& s, Text text) { s.product.reduce = parse_reduction(text); }},
      {"pages", "N", Form::value, only_bench, "Time a batch of this many products",
       [](Settings& s, Text text) { s.timing.batching.pages = parse_integer(text, 1, most_int); }},
      {"group", "", Form::toggle, only_bench, "Time all the shapes at once, as a group of different sizes",
       [](Settings& s, Text text) { s.timing.batching.group = parse_bool(text); }},
      {"shared", "a|b", Form::value, only_bench, "The operand that is one matrix for all pages",
       [](Settings& s, Text text) {
         s.timing.batching.shared = parse_word(text, std::array{"a", "b"}) == 0 ? Shared::a : Shared::b;
       }},
      {"inner", "FRACTION", Form::value, only_bench, "Keep this much of each page's k, at random",
       [](Settings& s, Text text) { s.timing.batching.inner = parse_real(text, 0, 1); }},
      {"no-b", "", Form::toggle, only_bench, "Leave B out, for A * diag(w); needs --inner and n = k",
       [](Settings& s, Text text) { s.timing.batching.no_b = parse_bool(text); }},
      {"rows", "FRACTION", Form::value, only_bench, "Keep this much of op(A)'s rows, at random",
       [](Settings& s, Text text) { s.timing.batching.rows = parse_real(text, 0, 1); }},
      {"reduce", "sum|sumsq", Form::value, only_bench, "Subtract a vector from each column, and reduce over rows",
       [](Settings& s, Text text) { s.timing.batching.reduce = parse_reduction(text); }},
  });
  section("Files", {
      {"output", "OUT", Form::path, {generate}, "Where to write, as FILE[:DATASET]; by default dataset C",
       set_result, Need::positional},
      {"output", "OUT", Form::path, only_multiply, "Where to write, as FILE[:DATASET]; by default dataset C",
       set_result, Need::required, "-o"},
      {"output", "OUT", Form::path, {plan}, "Where the job would write; plan leaves it alone",
       set_result, Need::optional, "-o"},
      {"output", "FILE.toml", Form::path, {calibrate}, "The machine file to write",
       set_result, Need::required, "-o"},
      {"overwrite", "", Form::toggle, {multiply, generate, plan}, "Replace the output dataset; others always stay",
       set_overwrite},
      {"overwrite", "", Form::toggle, {calibrate}, "Replace the file", set_overwrite},
      {"column-major", "", Form::toggle, {multiply, verify, generate, plan},
       "Files with no marker are stored transposed (Fortran, R, Armadillo, HDF5.jl); so is the output",
       set_column_major, Need::optional, "", "row-major"},
      {"column-major", "", Form::toggle, {ls}, "Datasets with no marker are stored transposed",
       set_column_major, Need::optional, "", "row-major"},
      {"row-major", "", Form::toggle, {multiply, verify, ls, plan},
       "Datasets with no marker are as h5py shows them: the default, but R's need it said",
       [](Settings& s, Text text) { s.product.row_major = parse_bool(text); },
       Need::optional, "", "column-major"},
      {"compress", "", Form::toggle, {multiply, generate}, "Write the output with shuffle and gzip",
       [](Settings& s, Text text) { s.product.compress = parse_bool(text); }},
      {"checkpoint", "SECONDS", Form::value, {multiply, plan}, "Save progress this often; the same command resumes",
       [](Settings& s, Text text) { s.product.checkpoint = parse_real(text, 0, 1e9); }},
  });
  section("Timing", {
      {"repeats", "N", Form::value, only_bench, "Timed runs of each contender, at least (default 5)",
       [](Settings& s, Text text) { s.timing.repeats = int(parse_integer(text, 1, 1'000'000)); }},
      {"seconds", "X", Form::value, only_bench, "Time given to each contender, at least (default 2)",
       [](Settings& s, Text text) { s.timing.seconds = parse_real(text, 0, 86'400); }},
      {"data", "uniform|normal", Form::value, only_bench, "The random values' distribution (default uniform)",
       [](Settings& s, Text text) { s.timing.normal = parse_word(text, std::array{"uniform", "normal"}) == 1; }},
      {"no-baseline", "", Form::toggle, only_bench, "Do not time the vendor's GEMM",
       [](Settings& s, Text text) { s.timing.baseline = !parse_bool(text); }},
  });
  section("Accuracy and the check", {
      {"no-check", "", Form::toggle, {multiply, plan}, "Skip the check",
       [](Settings& s, Text text) { s.product.check = !parse_bool(text); }},
      {"math", "NAME", Form::value, products, "fast (default), native, reproducible; for f32 also tf32 and bf16",
       [](Settings& s, Text text) { s.product.choices.math = parse_name<Math>(text); }},
      {"moduli", "N", Form::value, products, "Residues to use, whatever the error (default: from the data)",
       [](Settings& s, Text text) { s.product.choices.moduli = int(parse_integer(text, 2, 21)); },
       Need::optional, "", "tolerance"},
      {"tolerance", "X", Form::value, products, "An entry may err by X times the norms of its row and its column",
       [](Settings& s, Text text) { s.product.choices.tolerance = parse_real(text, least_tolerance, 1); },
       Need::optional, "", "moduli"},
  });
  section("Hardware", {
      {"nodes", "N[,N...]", Form::counts, {plan}, "Nodes in the job; several counts are compared",
       [](Settings& s, Text text) { append(s.plan.nodes, parse_counts(text)); }, Need::optional, "", "workers"},
      {"workers", "N[,N...]", Form::counts, {plan}, "Or GPUs, or CPU ranks, in the whole job",
       [](Settings& s, Text text) { append(s.plan.workers, parse_counts(text)); }, Need::optional, "", "nodes"},
      {"workers-per-node", "N", Form::value, {plan}, "Of each node, those that the job takes (default: the machine's)",
       [](Settings& s, Text text) { s.plan.workers_per_node = int(parse_integer(text, 1, 1 << 16)); }},
      {"backend", "auto|cuda|cpu", Form::value, all, "What computes (default: cuda if there is a GPU)",
       [](Settings& s, Text text) { s.options.backend = parse_name<BackendKind>(text); }},
      {"transport", "auto|nccl|mpi", Form::value, on_workers, "What moves panels (default: nccl where it can)",
       [](Settings& s, Text text) { s.options.transport = parse_name<TransportKind>(text); }},
      {"devices", "0,1", Form::list, on_workers, "This rank's workers (default: its share of the node's GPUs)",
       [](Settings& s, Text text) { append(s.options.devices, parse_devices(text)); }},
      {"memory", "SIZE", Form::value, all, "Cap per worker, such as 4GiB (default: what is free)",
       [](Settings& s, Text text) { s.options.memory = parse_bytes(text); }},
      {"host-memory", "SIZE", Form::value, all, "Cap on host memory per rank (default: what is free)",
       [](Settings& s, Text text) { s.options.host_memory = parse_bytes(text); }},
  });
  section("The plan", {
      {"machine", "FILE|NAME", Form::path, planned, "Plan by this machine file, or a shipped one such as cluster (default: typical rates)",
       [](Settings& s, Text text) { s.machine = text; }},
      {"machine", "FILE|NAME", Form::path, {selftest}, "Plan and predict by this machine file (default: measure)",
       [](Settings& s, Text text) { s.machine = text; }},
      {"algorithm", "NAME", Form::value, planned, "stationary-c, stationary-a, stationary-b or split-k (default: planned)",
       [](Settings& s, Text text) { s.product.choices.algorithm = parse_name<Algorithm>(text); }},
      {"grid", "PxQ[xL]", Form::value, jobs, "Workers along m, n and k (default: planned)",
       [](Settings& s, Text text) { s.product.choices.grid = parse_grid(text); }},
      {"tile", "N", Form::value, jobs, "A tile's side, in elements (default: planned)",
       [](Settings& s, Text text) { s.product.choices.tile = parse_integer(text, 1, most_int); }},
      {"lookahead", "N", Form::value, planned, "Steps fetched ahead (default: planned)",
       [](Settings& s, Text text) { s.product.choices.lookahead = int(parse_integer(text, 0, 64)); }},
  });
  section("The run", {
      {config_key, "FILE.toml", Form::path, all, "Read options and matrices from this file; flags win",
       [](Settings& s, Text text) { s.config = text; }},
      {"report", "FILE", Form::path, all, "Write a report in JSON (from bench, JSON Lines)",
       [](Settings& s, Text text) { s.report = text; }},
      {"trace", "FILE", Form::path, {multiply, bench}, "Write a timeline of all workers' queues, for Perfetto",
       [](Settings& s, Text text) { s.trace = text; }},
      {"timeout", "SECONDS", Form::value, on_workers, "End a job that has stalled for this long (default 600)",
       [](Settings& s, Text text) { s.timeout = parse_real(text, 0.1, 1e9); }},
      {"quiet", "", Form::toggle, all, "Print only errors",
       [](Settings& s, Text text) { s.quiet = parse_bool(text); }, Need::optional, "-q"},
  });
  // clang-format on
  return options;
}

}  // namespace

std::string OptionSpec::label() const {
  return need == Need::positional ? std::string(placeholder) : std::string("--").append(key);
}

std::span<const CommandSpec> command_specs() { return commands; }

const CommandSpec& spec_of(Command command) { return commands.at(std::size_t(command)); }

std::vector<const OptionSpec*> options_of(Command command) {
  static const std::vector<OptionSpec> options = declare_options();
  std::vector<const OptionSpec*> chosen;
  for (const OptionSpec& option : options) {
    if (std::ranges::count(option.commands, command) != 0) chosen.push_back(&option);
  }
  return chosen;
}

}  // namespace gridgemm::detail
