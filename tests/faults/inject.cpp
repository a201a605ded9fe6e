// Preloaded into the program, this makes one library call go wrong. INJECT is "RANK CALL NTH ACTION NUMBER":
// on that rank, at the NTH call of that name, counting from 1,
//
//     signal    raises that signal, and then makes the call

#include <dlfcn.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <sstream>

namespace {

struct Fault {
  Fault() {
    const auto variable = [](const char* name, const char* otherwise) {
      const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
      return text == nullptr ? otherwise : text;
    };
    std::string rank;
    std::istringstream(variable("INJECT", "")) >> rank >> call >> nth >> action >> number;
    if (rank != variable("OMPI_COMM_WORLD_RANK", "0")) call.clear();
  }

  std::string call;
  int nth = 0;
  std::string action;
  int number = 0;
  std::atomic<int> calls = 0;
};

template <class Result, class... Arguments>
Result intercept(const char* call, Arguments... arguments) {
  static auto& fault = *new Fault;  // calls go on after static destructors
  if (fault.call == call && ++fault.calls == fault.nth && fault.action == "signal") std::raise(fault.number);
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, call))(arguments...);
}

}  // namespace

extern "C" int rename(const char* from, const char* to) noexcept {
  return intercept<int>("rename", from, to);
}
