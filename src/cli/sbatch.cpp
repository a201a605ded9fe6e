#include "cli/sbatch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "cli/options/options.hpp"
#include "core/option_values.hpp"

namespace gridgemm::detail {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr const char* launcher = "gridgemm-slurm";

/// As one word of a POSIX shell.
std::string shell_word(const std::string& text) {
  constexpr const char* plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
  if (!text.empty() && text.find_first_not_of(plain) == std::string::npos) return text;
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return word + "'";
}

std::string shell_line(Words words) {
  std::ranges::transform(words, words.begin(), shell_word);
  return fmt::format("{}", fmt::join(words, " "));
}

bool is_there(const fs::path& path) {
  std::error_code unknown;
  return fs::is_regular_file(path, unknown);
}

/// Where jobs/ is for this copy of the program. Each is empty if it is not found.
struct JobScripts {
  fs::path batch_script;
  fs::path bin;  ///< has gridgemm and the launcher
};

JobScripts find_job_scripts() {
  std::error_code unknown;
  const fs::path own = fs::read_symlink("/proc/self/exe", unknown).parent_path();
  JobScripts found;
  if (is_there(own / launcher)) found.bin = own;
  // In a build tree, the launcher is a link into jobs/.
  const fs::path source = fs::canonical(own / launcher, unknown).parent_path() / "multiply.sbatch";
  if (!unknown && is_there(source)) return {source, own};
  // An installed program is in PREFIX/bin, or from pip in PREFIX/lib/pythonX.Y/site-packages/gridgemm.
  for (fs::path prefix = own; prefix.has_relative_path(); prefix = prefix.parent_path()) {
    const fs::path script = prefix / "share/gridgemm/jobs/multiply.sbatch";
    if (is_there(script)) return {script, found.bin.empty() ? prefix / "bin" : found.bin};
  }
  return found;
}

/// Whether the launcher that PATH leads to is the one in `bin`.
bool is_first_on_path(const fs::path& bin) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  std::error_code unknown;
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_there(fs::path(folder) / launcher)) return fs::equivalent(folder, bin, unknown);
  }
  return false;
}

Words resources(const Allocation& job) {
  const bool even = job.workers % job.nodes == 0;
  const Index per_node = ceil_div(job.workers, job.nodes);
  // A rank takes its share of a node's GPUs unasked. In the other cases each worker gets a rank.
  const int per_rank = job.gpu && even ? job.workers_per_rank : 1;
  const Index ranks_per_node = ceil_div(per_node, per_rank);
  Words flags{fmt::format("--nodes={}", job.nodes)};
  if (job.gpu) flags.push_back(even ? fmt::format("--gpus-per-node={}", per_node) : "--gpus-per-task=1");
  flags.push_back(even ? fmt::format("--ntasks-per-node={}", ranks_per_node)
                       : fmt::format("--ntasks={}", job.workers));
  flags.push_back(fmt::format(
      "--cpus-per-task={}", std::max<Index>(Index{job.cores_per_rank} * per_rank / job.workers_per_rank, 1)));
  if (job.whole_nodes) {
    flags.insert(flags.end(), {"--exclusive", "--mem=0"});
  } else {
    // The program plans with four fifths of what is free once its libraries are loaded.
    const Index libraries = per_node * (job.gpu ? 4 : 1) * GiB;
    flags.push_back(fmt::format("--mem={}G", ceil_div(job.node_memory / 4 * 5 + libraries, GiB)));
  }
  // Twice the prediction, and the five minutes before the limit at which a checkpointed job stops.
  flags.push_back(fmt::format("--time={:.0f}", std::max(std::ceil(2 * job.seconds / 60) + 5, 10.0)));
  return flags;
}

/// What plan was given that multiply takes too, from flags and the config file alike.
Words multiply_arguments(const Settings& settings, bool gpu) {
  const auto file = [](const std::string& name, const char* placeholder) -> std::string {
    return name.empty() ? placeholder : name.starts_with('-') ? "./" + name : name;
  };
  const FileProduct& product = settings.product;
  Words words{file(product.a, "A"), file(product.b, settings.plan.gram ? "A" : "B"), "-o",
              file(product.result, "OUT")};
  for (const OptionSpec* option : options_of(Command::multiply)) {
    const auto given = settings.given.find(std::string(option->key));
    const bool for_plan_itself =
        option->key == config_key || option->key == "report" || option->key == "quiet";
    if (given == settings.given.end() || option->need != Need::optional || for_plan_itself) continue;
    const std::string& text = given->second.back();
    if (option->form != Form::toggle) {
      words.push_back(fmt::format("{}={}", option->label(), text));
    } else if (parse_bool(text)) {
      words.push_back(option->label());
    }
  }
  if (!gpu && !settings.given.contains("backend")) words.emplace_back("--backend=cpu");
  return words;
}

}  // namespace

std::string sbatch_command(const Settings& settings, const Allocation& allocation) {
  const auto [batch_script, bin] = find_job_scripts();
  const std::string path =
      bin.empty() || is_first_on_path(bin) ? "" : fmt::format("PATH={}:\"$PATH\" ", shell_word(bin.string()));
  return fmt::format("{}sbatch {} {} {}", path, shell_line(resources(allocation)),
                     shell_word(batch_script.empty() ? "jobs/multiply.sbatch" : batch_script.string()),
                     shell_line(multiply_arguments(settings, allocation.gpu)));
}

}  // namespace gridgemm::detail
