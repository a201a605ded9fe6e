#include "cli/options/machine_file.hpp"

#include <algorithm>
#include <array>
#include <variant>

#include "cli/options/config.hpp"
#include "core/error.hpp"
#include "core/option_values.hpp"
#include "core/text.hpp"

namespace gridgemm::detail {
namespace {

/// It rises only when a figure changes its meaning. A new figure has a typical value, so older files stay
/// good.
constexpr Index format_version = 1;

constexpr std::array<std::string_view, 3> source_tables{"measured", "data-sheet", "assumed"};

struct Unit {
  double (*parse)(std::string_view);
  std::string (*format)(double);
};

std::string plain(double value) { return fmt::format("{:.6g}", value); }

constexpr Unit count{[](std::string_view text) { return double(parse_integer(text, 1, 1 << 16)); }, plain};
constexpr Unit amount{[](std::string_view text) { return parse_real(text, 0, 1e12); }, plain};
constexpr Unit ratio{[](std::string_view text) { return parse_real(text, 0.01, 10); }, plain};
constexpr Unit bytes{
    [](std::string_view text) { return double(parse_bytes(text)); },
    [](double value) { return fmt::format("\"{} MiB\"", std::max<Index>(Index(value) / MiB, 1)); }};
constexpr Unit flop_rate{parse_flop_rate,
                         [](double value) { return fmt::format("\"{:.4g} TFLOP/s\"", value / 1e12); }};
constexpr Unit bandwidth{parse_bandwidth,
                         [](double value) { return fmt::format("\"{:.4g} GB/s\"", value / 1e9); }};
constexpr Unit duration{parse_duration,
                        [](double value) { return fmt::format("\"{:.4g} us\"", value * 1e6); }};

struct Figure {
  std::string key;
  std::variant<int*, Index*, double*> field;
  Unit unit;
  std::string_view meaning;

  [[nodiscard]] double value() const {
    return std::visit([](const auto* x) { return double(*x); }, field);
  }
};

/// Each field of a machine, for reading and writing alike.
std::vector<Figure> figures_of(Machine& m) {
  const auto rate = [&](Type type) {
    return Figure{std::string(name(type)), &m.flops.at(std::size_t(type)), flop_rate,
                  "a large GEMM in the NT form"};
  };
  return {
      {"workers-per-node", &m.workers_per_node, count, "GPUs, or CPU ranks"},
      {"workers-per-rank", &m.workers_per_rank, count, "that share one --host-memory"},
      {"cores-per-rank", &m.cores_per_rank, count, "which read its files"},
      {"memory", &m.memory, bytes, "that one worker may allocate"},
      {"host-memory", &m.host_memory, bytes, "that a whole node's workers may allocate"},
      rate(Type::f32),
      rate(Type::f64),
      rate(Type::c64),
      rate(Type::c128),
      {"int8", &m.int8_ops, flop_rate, "a large GEMM of 8-bit residues"},
      {"other-forms", &m.other_forms, ratio, "the rate of NN, TN and TT, relative to NT"},
      {"depth-overhead", &m.depth_overhead, amount,
       "reading and writing C costs as much as this much more k"},
      {"idle-area", &m.idle_area, amount, "a GEMM's last wave wastes this many entries of C"},
      {"granule", &m.granule, count, "a GEMM rounds m and n up to a multiple of this"},
      {"launch", &m.launch, duration, "per call"},
      {"kernel-wait", &m.kernel_wait, duration, "until a small kernel runs beside a GEMM"},
      {"memory-bandwidth", &m.memory_bandwidth, bandwidth, "bytes read plus bytes written"},
      {"collective-overhead", &m.collective_overhead, amount,
       "a collective costs as much as this many more bytes"},
      {"host-bandwidth", &m.host.bandwidth, bandwidth, "between a worker and pinned host memory, one way"},
      {"host-latency", &m.host.latency, duration, "per copy"},
      {"inside-bandwidth", &m.inside.bandwidth, bandwidth, "between workers of one node, one way"},
      {"inside-latency", &m.inside.latency, duration, "per hop"},
      {"between-bandwidth", &m.between.bandwidth, bandwidth, "a whole node's, to other nodes, one way"},
      {"between-latency", &m.between.latency, duration, "per hop"},
      {"file-bandwidth", &m.file.bandwidth, bandwidth, "a whole node's, to storage"},
      {"file-latency", &m.file.latency, duration, "per read or write"},
      {"file-system-bandwidth", &m.file_system_bandwidth, bandwidth, "all nodes' together, to storage"},
  };
}

void set_figure(MachineFile& file, const Entry& entry) {
  const auto figures = figures_of(file.machine);
  const auto figure = std::ranges::find(figures, entry.key, &Figure::key);
  if (entry.key == "format" || entry.key == "backend") throw bad_input("the key is given twice");
  if (figure == figures.end()) throw bad_input("unknown key; docs/planning.md lists a machine's figures");
  const auto* table = std::ranges::find(source_tables, entry.table);
  if (table == source_tables.end())
    throw bad_input("a figure goes under [measured], [data-sheet] or [assumed]");
  if (!file.sources.emplace(entry.key, Provenance(table - source_tables.begin())).second) {
    throw bad_input("the figure is given twice");
  }
  std::visit([&]<class T>(T* field) { *field = T(figure->unit.parse(entry.text)); }, figure->field);
}

}  // namespace

MachineFile typical_machine_file(bool gpu) {
  MachineFile file{gpu, gpu ? typical_gpu() : typical_cpu(8)};
  file.machine.workers_per_node = 4;
  file.machine.memory = (gpu ? 76 : 40) * GiB;
  file.machine.host_memory = (gpu ? 400 : 24) * GiB;
  return file;
}

MachineFile calibrated_machine_file(const Calibration& calibration, const Context& context) {
  MachineFile file{context.description().backend == "cuda", calibration.machine};
  file.machine.host_memory *= file.machine.workers_per_node;
  Machine typical = context.machine();
  const auto before = figures_of(typical);
  for (std::size_t i = 0; const Figure& figure : figures_of(file.machine)) {
    const std::string& key = figure.key;
    bool measured = figure.value() != before[i++].value();  // a timing never lands on the typical figure
    if (key.starts_with("workers") || key.starts_with("cores")) measured = true;
    if (key.ends_with("memory")) measured = !context.options().memory && !context.options().host_memory;
    if (key.starts_with("inside")) measured = measured && calibration.inside_measured;
    if (key.starts_with("between")) measured = measured && calibration.between_measured;
    if (measured) file.sources[key] = Provenance::measured;
  }
  return file;
}

MachineFile parse_machine_file(const std::string& text, const std::string& path) {
  std::vector<Entry> entries = parse_entries(text, path);
  const auto take = [&](std::string_view key) {
    const auto found =
        std::ranges::find_if(entries, [&](const Entry& e) { return e.table.empty() && e.key == key; });
    if (found == entries.end()) {
      throw bad_input(
          "{}: {} is missing. A machine file starts with format = {} and backend = \"cuda\" or \"cpu\"", path,
          key, format_version);
    }
    Entry entry = *found;
    entries.erase(found);
    return entry;
  };

  const Entry format = take("format");
  at_origin(format.origin, [&] {
    if (parse_integer(format.text, 1, 1'000'000) <= format_version) return;
    throw bad_input("{} needs a newer gridgemm; {} reads format {}", format.text, version(), format_version);
  });
  const Entry backend = take("backend");
  MachineFile file = typical_machine_file(at_origin(backend.origin, [&] {
    return parse_word(backend.text, std::array{"cuda", "cpu"}) == 0;
  }));
  for (const Entry& entry : entries) at_origin(entry.origin, [&] { set_figure(file, entry); });
  // A typical file system must not contradict what the file says of one node.
  Machine& machine = file.machine;
  if (!file.sources.contains("file-system-bandwidth"))
    machine.file_system_bandwidth = std::max(machine.file_system_bandwidth, machine.file.bandwidth);
  return file;
}

std::vector<DefaultFigure> default_figures(MachineFile file) {
  std::vector<DefaultFigure> defaults;
  for (const Figure& figure : figures_of(file.machine)) {
    if (file.sources.contains(figure.key)) continue;
    std::string value = figure.unit.format(figure.value());
    std::erase(value, '"');
    defaults.push_back({figure.key, value});
  }
  return defaults;
}

MachineFile with_scaled_figure(MachineFile file, const std::string& key, double factor) {
  for (const Figure& figure : figures_of(file.machine)) {
    if (figure.key != key) continue;
    const double value = factor * figure.value();
    std::visit([&]<class T>(T* field) { *field = T(std::is_integral_v<T> ? std::max(value, 1.0) : value); },
               figure.field);
  }
  return file;
}

std::string format_machine_file(const MachineFile& file, const std::string& title) {
  Machine machine = file.machine;
  std::array<std::string, source_tables.size()> tables;
  for (const Figure& figure : figures_of(machine)) {
    const auto source = file.sources.contains(figure.key) ? file.sources.at(figure.key) : Provenance::assumed;
    const std::string line = fmt::format("{} = {}", figure.key, figure.unit.format(figure.value()));
    tables.at(std::size_t(source)) += fmt::format("{:<36} # {}\n", line, figure.meaning);
  }
  std::string text = fmt::format("# {}\n\nformat = {}\nbackend = \"{}\"\n", title, format_version,
                                 file.gpu ? "cuda" : "cpu");
  for (std::size_t i = 0; i < tables.size(); ++i) {
    if (!tables.at(i).empty()) text += fmt::format("\n[{}]\n{}", source_tables.at(i), tables.at(i));
  }
  return text;
}

}  // namespace gridgemm::detail
