// Decides who gets each call. No exception leaves it: as in PBLAS, an error ends the job.

#include <dlfcn.h>

#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <set>

#include "core/clock.hpp"
#include "core/error.hpp"
#include "platform/launcher.hpp"
#include "scalapack/dispatch/blacs.hpp"
#include "scalapack/dispatch/host_copy.hpp"
#include "scalapack/dispatch/summary.hpp"

namespace gridgemm::detail::scalapack {
namespace {

std::string in_capitals(std::string text) {
  for (char& letter : text) letter = char(std::toupper(letter));
  return text;
}

/// What a place in the program finds under one of our names. A process may have several ScaLAPACKs.
struct CallSite {
  Blacs blacs;
  void* next;
  std::string routine;  ///< such as "pdgemm"
};

struct LoadedEngine {
  void* module = nullptr;
  const Engine* engine = nullptr;
  std::string fault;
};

/// What the process's calls have in common. It is never destroyed, as a program's destructors may call.
class Process {
 public:
  static Process& get() {
    static auto* const process = new Process;
    return *process;
  }

  /// Throws bad input.
  static const Settings& settings() {
    const auto read = [] {
      const char* text = std::getenv("GRIDGEMM_OPTIONS");  // NOLINT(concurrency-mt-unsafe)
      return parse_settings(text == nullptr ? "" : text);
    };
    static const auto* const settings = new Settings(read());
    return *settings;
  }

  static const LoadedEngine& engine() {
    static const auto* const loaded = [] {
      void* const module = dlopen(GRIDGEMM_ENGINE_MODULE, RTLD_NOW | RTLD_LOCAL);
      const void* entry = module == nullptr ? nullptr : dlsym(module, "gridgemm_engine");
      // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc's is
      const std::string fault =
          entry == nullptr ? fmt::format("its engine does not load: {}", dlerror()) : "";
      return new LoadedEngine{module, static_cast<const Engine*>(entry), fault};
    }();
    return *loaded;
  }

  const CallSite& site_of(const RawCall& raw, const Services& services) {
    const std::lock_guard lock(mutex_);
    const std::pair key(raw.caller, raw.routine);
    if (const auto known = sites_.find(key); known != sites_.end()) return known->second;
    const std::string_view name = raw.routine->pblas_name;
    CallSite site{
        {services, raw.caller}, services.find_next(raw), std::string(name.substr(0, name.size() - 1))};
    return sites_.emplace(key, std::move(site)).first->second;
  }

  /// Once, however many grids and calls have that cause.
  void say_why(const std::string& deed, const std::string& cause) {
    const std::lock_guard lock(mutex_);
    if (said_.insert(deed).second) fmt::print(stderr, "gridgemm: {}, as {}\n", deed, cause);
  }
  void say_why_all_is_passed_on(const std::string& cause) { say_why("passing every call on", cause); }

  template <class Use>
  void with_summary(const Use& use) {
    if (!is_rank_0 || !settings().summary) return;
    const std::lock_guard lock(mutex_);
    use(summary_);
  }

  /// By the launcher's word, as the program's MPI may be one that we cannot call.
  const bool is_rank_0 = launchers_rank(number_in_environment).value_or(0) == 0;

 private:
  std::mutex mutex_;
  std::map<std::pair<const void*, const Routine*>, CallSite> sites_;
  Summary summary_;
  std::set<std::string> said_;
};

/// Gives `work` the call with arrays that the host can reach.
template <class Work>
void with_host_arrays(const Call& call, const ProcessGrid& grid, const Work& work) {
  if (!uses_gpus() || first_error(call, grid) != 0) return work(call);
  Call on_host = call;
  std::vector<HostCopy> copies;
  copies.reserve(call.operands.size());
  for (Submatrix& operand : on_host.operands)
    operand.data = copies.emplace_back(operand, call.type, grid).data();
  work(on_host);
  copies.back().copy_back();
}

/// Offers a valid call that is not empty to the engine, if all the grid's ranks have one.
Answer offer_to_engine(const Blacs& blacs, const Call& call, const ProcessGrid& grid, bool may_decline) {
  Process& process = Process::get();
  const Stopwatch watch;
  auto [module, engine, fault] = Process::engine();
  const double loading = watch.seconds();
  if (fault.empty() && !blacs.shares_mpi_with(module))
    fault = "gridgemm was built with another MPI than the program's";

  const int context = call.context();
  if (const int faults = blacs.sum(context, fault.empty() ? 0 : 1); faults > 0) {
    if (!fault.empty() && (process.is_rank_0 || faults < grid.rows * grid.cols))
      process.say_why_all_is_passed_on(fault);
    return {.why_not = fault.empty() ? "the engine does not load on another rank" : fault};
  }
  Answer answer = engine->offer(blacs.communicator(context), call, grid, Process::settings(), may_decline);
  const bool speaks = grid.row + grid.col == 0;
  if (!may_decline && !answer.why_not.empty()) {
    if (speaks) process.say_why("running on the CPU what it cannot pass on", answer.why_not);
    Settings on_cpu = Process::settings();
    on_cpu.options.backend = BackendKind::cpu;
    on_cpu.options.transport = TransportKind::mpi;
    with_host_arrays(call, grid, [&, offer = engine->offer](const Call& on_host) {
      answer = offer(blacs.communicator(context), on_host, grid, on_cpu, false);
    });
  }
  if (answer.cannot_start && speaks) process.say_why_all_is_passed_on(answer.why_not);
  if (answer.seconds_to_start > 0) answer.seconds_to_start += loading;
  return answer;
}

/// The call is done with, unless the answer says why not.
Answer take(const CallSite& site, const Call& call, const ProcessGrid& grid, bool insists) {
  const Settings& settings = Process::settings();
  if (site.next != nullptr && !call.has_finite_scalars()) return {.why_not = "alpha or beta is not finite"};
  const bool may_decline = !insists && site.next != nullptr && !settings.insists(call.shape, call.type);
  if (const char* why_not =
          may_decline ? settings.too_little(call.routine, call.shape, grid.rows * grid.cols) : nullptr)
    return {.why_not = why_not};

  if (const int code = first_error(call, grid); code != 0) {
    site.blacs.report_bad_argument(call.context(), in_capitals(site.routine), code);
    return {};
  }
  if (call.shape.m == 0 || call.shape.n == 0) return {};
  return offer_to_engine(site.blacs, call, grid, may_decline);
}

void pass_on(const Services& services, void* next, RawCall raw, const Call& call, const ProcessGrid& grid) {
  with_host_arrays(call, grid, [&](const Call& on_host) {
    for (const Submatrix& operand : on_host.operands) raw.arguments[operand.at] = operand.data;
    services.pass_on(next, raw);
  });
}

void dispatch(const RawCall& raw, const Services& services) noexcept {
  Process& process = Process::get();
  const CallSite& site = process.site_of(raw, services);
  // COSMA hands small calls on to PBLAS's name, which is ours again.
  thread_local bool under_way = false;
  if (under_way) return services.pass_on(site.next, raw);
  under_way = true;
  try {
    const Stopwatch watch;
    std::optional<Call> call;
    ProcessGrid grid;
    Answer answer{.why_not = site.blacs.fault()};
    if (!answer.why_not.empty() && process.is_rank_0) process.say_why_all_is_passed_on(answer.why_not);
    if (site.blacs.readable()) {
      call = Call::read(site.routine, raw.arguments);
      grid = site.blacs.grid(call->context());
      if (answer.why_not.empty()) answer = take(site, *call, grid, raw.routine->insists);
      if (!answer.why_not.empty()) pass_on(services, site.next, raw, *call, grid);
    } else {
      for (const int at : Call::arrays_of(site.routine)) {
        if (uses_gpus() && is_on_gpu(raw.arguments[at]))
          throw bad_input("an array is in GPU memory, and cannot be copied to the host, as {}",
                          answer.why_not);
      }
      services.pass_on(site.next, raw);
    }
    process.with_summary(
        [&](Summary& summary) { summary.add(site.routine, call, grid, answer, watch.seconds()); });
  } catch (const std::exception& error) {
    site.blacs.abort(fmt::format("{}: {}", in_capitals(site.routine), error.what()));
  }
  under_way = false;
}

void finish(const std::timespec& began) noexcept try {
  if (is_launcher(program_invocation_short_name)) return;  // it has inherited the preload
  std::timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const double seconds = double(now.tv_sec - began.tv_sec) + 1e-9 * double(now.tv_nsec - began.tv_nsec);
  Process::get().with_summary([&](const Summary& summary) {
    std::fputs(summary.text(program_invocation_short_name, seconds).c_str(), stderr);
  });
} catch (const std::exception& error) {
  std::fprintf(stderr, "gridgemm: %s\n", error.what());
}

}  // namespace

extern "C" const Dispatcher gridgemm_dispatcher{dispatch, finish};

}  // namespace gridgemm::detail::scalapack
