#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "api/inside.hpp"
#include "cli/commands.hpp"
#include "cli/ls.hpp"
#include "cli/options/command_line.hpp"
#include "cli/options/config.hpp"
#include "cli/options/machine_file.hpp"
#include "cli/options/options.hpp"
#include "cli/options/text_file.hpp"
#include "cli/output/report.hpp"
#include "cli/watchdog/signals.hpp"
#include "cli/watchdog/watchdog.hpp"
#include "core/error.hpp"
#include "io/matrix_file.hpp"
#include "platform/launch_diagnostics.hpp"
#include "platform/node.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {
namespace {

Settings settings_of(const CommandLine& line, const std::string& config) {
  Settings settings =
      make_settings(line.command, parse_config(config, line.config, line.command), line.flags);
  settings.arguments = line.arguments;
  return settings;
}

/// Collective. The file as rank 0 reads it, or nothing if `path` is empty.
std::string shared_text(const Communicator& world, std::string_view option, const std::string& path) {
  std::string text;
  world.agree([&] {
    if (world.rank() == 0 && !path.empty()) text = read_text(option, path);
  });
  return world.broadcast(text);
}

/// Collective. Ranks may have been given different flags, so each fault is agreed on.
Settings load_settings(const Communicator& world, const CommandLine& line) {
  world.agree([&] {
    if (!line.error.empty()) throw bad_input("{}", line.error);
  });
  const std::string text = shared_text(world, "--config", line.config);
  Settings settings;
  world.agree([&] { settings = settings_of(line, text); });
  world.agree([&] {
    if (world.rank() == 0) check_report_paths(settings);
  });
  const std::string machine = shared_text(world, "--machine", settings.machine);
  world.agree([&] {
    if (!settings.machine.empty()) settings.rates = parse_machine_file(machine, settings.machine).machine;
  });
  return settings;
}

/// For the calls of MPI that come before the watchdog and after it, and wait for all ranks. Only a flag can
/// set its time, as the config file is read through MPI.
void set_deadline(std::optional<Deadline>& deadline, const CommandLine& line, const char* phase) {
  Settings settings;
  for (const Assignment& flag : line.flags) {
    try {
      if (flag.option->key == "timeout") flag.option->set(settings, flag.text);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): load_settings reports it, once
    }
  }
  const double seconds = settings.timeout + 10;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  deadline.emplace(
      seconds, fmt::format("process {} on {}, in the {} phase: some rank has not come for {:g} s (--timeout)",
                           getpid(), host.data(), phase, seconds));
}

/// Collective. What the program does for a context of its whole job, and a library may not: binds the
/// process's threads, and notes the mistakes in its launch. That of separate copies also goes to standard
/// error, even under --quiet.
void bind_and_diagnose(Context& context, const Settings& settings) {
  context.bind_threads();
  const Command command = settings.command;
  const bool writes =
      command == Command::multiply || command == Command::generate || command == Command::calibrate;
  const std::string warning = warn_of_singletons(context.comm().size(), number_in_environment,
                                                 writes ? settings.product.result : settings.report);
  if (warning.empty()) return;
  context.description().notes.push_back(warning);
  print_error("WARNING: " + warning);
}

int run(const CommandLine& line, const Stopwatch& process, std::optional<Deadline>& deadline) {
  // These outlive the handlers, so that an abort comes before their teardown, which involves the other ranks.
  std::optional<Communicator> world;
  std::optional<Watchdog> watchdog;
  Handle<Index> loading;  // a GPU's libraries take long to come and to go
  std::optional<gridgemm::Context> context;
  const auto blamed = [&](const std::exception& error) {
    return fmt::format("{}: {}", watchdog ? watchdog->who() : "a rank on " + host_name(), error.what());
  };
  const auto end_job = [&](const std::exception& error) {
    const Status status = as_error(error).status();
    if (watchdog) watchdog->fail(status, blamed(error));
    abort_job(status, blamed(error));
  };
  int status = 0;
  try {
    world = Communicator::duplicate(MPI_COMM_WORLD);
    world->monitor()->set_phase("start-up");
    const Settings settings = load_settings(*world, line);
    watchdog.emplace(*world, settings.timeout, settings.product.checkpoint.has_value());
    deadline.reset();
    loading = world->monitor()->expect(60);
    Context& inside = Inside::of(context.emplace(world->get(), settings.options));
    inside.description().versions.emplace_back("hdf5", hdf5_version());
    if (settings.rates) inside.use_rates(*settings.rates);
    watchdog->follow(inside.comm().monitor());
    bind_and_diagnose(inside, settings);
    const auto aborting = inside.team().on_lone_error(end_job);
    run_command(*context, settings, process);
  } catch (const Error& error) {
    if (!error.on_all_ranks() || !world) end_job(error);
    // A fault that all ranks had, or that rank 0 had on their behalf, names no rank yet.
    const bool anonymous =
        !error.rank() && (error.status() == Status::failure || error.cause() != Cause::other);
    if (world->rank() == 0) print_error(anonymous ? blamed(error) : error.what());
    world->barrier();  // mpirun kills the job as soon as one rank exits with an error
    status = exit_status(error.status());
  } catch (const std::exception& error) {
    end_job(error);
  }
  world->monitor()->set_phase("shut-down");
  if (watchdog) watchdog->follow(world->monitor());
  return status;
}

int run_without_mpi(const CommandLine& line) {
  try {
    if (!line.error.empty()) throw bad_input("{}", line.error);
    const std::string text = line.config.empty() ? "" : read_text("--config", line.config);
    (line.command == Command::ls ? run_ls : run_plan)(settings_of(line, text));
    return 0;
  } catch (const Error& error) {
    print_error(error.what());
    return int(error.status());
  }
}

/// A process that no launcher started needs neither Open MPI's daemon nor its search for networks and other
/// devices, which take a third of a second. The user's values win. It must run before there are threads.
void spare_a_lone_rank() {
  if (launchers_rank(number_in_environment)) return;
  for (const auto& [name, value] : {std::pair{"OMPI_MCA_ess_singleton_isolated", "1"},
                                    {"OMPI_MCA_pml", "ob1"},
                                    {"OMPI_MCA_btl", "self"},
                                    {"HWLOC_PLUGINS_PATH", ""}}) {
    setenv(name, value, 0);  // NOLINT(concurrency-mt-unsafe)
  }
}

int run_program(int argc, char** argv) {
  const Stopwatch process;
  name_options_by_flag();
  const CommandLine line = parse_command_line({argv, argv + argc});
  if (!line.answer.empty()) {
    std::fputs(line.answer.c_str(), stdout);
    return 0;
  }
  if (line.command == Command::plan) return run_without_mpi(line);
  if (line.command == Command::ls) return is_first_process() ? run_without_mpi(line) : 0;

  spare_a_lone_rank();
  catch_signals();
  std::optional<Deadline> deadline;
  set_deadline(deadline, line, "start-up");
  int provided = MPI_THREAD_SINGLE;
  check_mpi(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided), "MPI_Init_thread");
  if (provided < MPI_THREAD_MULTIPLE) abort_job(Status::failure, "this MPI lacks MPI_THREAD_MULTIPLE");
  const int status = run(line, process, deadline);
  // HDF5 shuts down with MPI, and crashes then if it has failed to close a file.
  if (status == int(Status::failure)) std::_Exit(status);
  set_deadline(deadline, line, "shut-down");
  check_mpi(MPI_Finalize(), "MPI_Finalize");
  return status;
}

}  // namespace
}  // namespace gridgemm::detail

int main(int argc, char** argv) {
  try {
    return gridgemm::detail::run_program(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gridgemm: %s\n", error.what());
    return gridgemm::detail::exit_status(gridgemm::Status::failure);
  }
}
