#include <cstdio>
#include <cstdlib>
#include <optional>

#include "app/command_line.hpp"
#include "app/commands.hpp"
#include "app/config.hpp"
#include "app/machine_file.hpp"
#include "app/report.hpp"
#include "app/text_file.hpp"
#include "core/error.hpp"
#include "engine/team.hpp"
#include "io/matrix_file.hpp"
#include "library/session.hpp"
#include "mpi/node.hpp"

namespace gridgemm::detail {
namespace {

void print_error(const std::string& message) {
  std::fflush(stdout);
  std::fputs(fmt::format("gridgemm: {}\n", message).c_str(), stderr);
}

/// Ends the job after an error that the other ranks know nothing of, and runs no destructor.
[[noreturn]] void abort_job(Status status, const char* message) {
  int rank = 0;
  int ranks = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  print_error(fmt::format("rank {} on {}: {}", rank, host_name(), message));
  if (ranks > 1) MPI_Abort(MPI_COMM_WORLD, int(status));
  std::_Exit(int(status));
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
  world.agree([&] {
    settings = make_settings(line.command, parse_config(text, line.config, line.command), line.flags);
  });
  world.agree([&] {
    if (world.rank() == 0 && !settings.report.empty()) check_report_path(settings);
  });
  const std::string machine = shared_text(world, "--machine", settings.machine);
  world.agree([&] {
    if (!settings.machine.empty()) settings.rates = parse_machine_file(machine, settings.machine).machine;
  });
  return settings;
}

int run(const std::vector<std::string>& arguments, const CommandLine& line, const Stopwatch& process) {
  // These outlive the handlers, so that an abort comes before their teardown, which involves the other ranks.
  std::optional<Communicator> world;
  std::optional<gridgemm::Context> context;
  try {
    world = Communicator::duplicate(MPI_COMM_WORLD);
    Settings settings = load_settings(*world, line);
    settings.arguments = arguments;
    Context& inside = Inside::of(context.emplace(world->get(), settings.options)).context();
    inside.add_version("hdf5", hdf5_version());
    if (settings.rates) inside.use_rates(*settings.rates);
    const auto aborting = inside.team().on_lone_error([](const std::exception& error) {
      const auto* ours = dynamic_cast<const Error*>(&error);
      abort_job(ours != nullptr ? ours->status() : Status::failure, error.what());
    });
    run_command(*context, settings, process);
    return 0;
  } catch (const Error& error) {
    if (!error.on_all_ranks() || !world) abort_job(error.status(), error.what());
    if (world->rank() == 0) print_error(error.what());
    world->barrier();  // mpirun kills the job as soon as one rank exits with an error
    return int(error.status());
  } catch (const std::exception& error) {
    abort_job(Status::failure, error.what());
  }
}

int run_without_mpi(const std::vector<std::string>& arguments, const CommandLine& line) {
  try {
    if (!line.error.empty()) throw bad_input("{}", line.error);
    const std::string text = line.config.empty() ? "" : read_text("--config", line.config);
    Settings settings =
        make_settings(line.command, parse_config(text, line.config, line.command), line.flags);
    settings.arguments = arguments;
    run_plan(settings);
    return 0;
  } catch (const Error& error) {
    print_error(error.what());
    return int(error.status());
  }
}

int run_program(int argc, char** argv) {
  const Stopwatch process;
  const std::vector<std::string> arguments(argv, argv + argc);
  const CommandLine line = parse_command_line(arguments);
  if (!line.answer.empty()) {
    std::fputs(line.answer.c_str(), stdout);
    return 0;
  }
  if (line.command == Command::plan) return run_without_mpi(arguments, line);

  int provided = MPI_THREAD_SINGLE;
  check_mpi(MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided), "MPI_Init_thread");
  if (provided < MPI_THREAD_FUNNELED) abort_job(Status::failure, "this MPI lacks MPI_THREAD_FUNNELED");
  const int status = run(arguments, line, process);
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
    return int(gridgemm::Status::failure);
  }
}
