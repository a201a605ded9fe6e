#include "scalapack/dispatch/blacs.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "platform/launcher.hpp"

namespace gridgemm::detail::scalapack {
namespace {

/// No profiler replaces this one.
constexpr const char* mpi_function = "PMPI_Comm_rank";

#ifdef OPEN_MPI
constexpr bool built_with_open_mpi = true;
#else
constexpr bool built_with_open_mpi = false;
#endif

}  // namespace

Blacs::Blacs(const Services& services, const void* caller) {
  const auto find = [&]<class Pointer>(Pointer& pointer, const char* name) {
    pointer = reinterpret_cast<Pointer>(services.find(name, caller));
    return pointer != nullptr;
  };
  const char* missing = nullptr;
  const auto need = [&](auto& pointer, const char* name) {
    if (!find(pointer, name) && missing == nullptr) missing = name;
  };
  need(gridinfo_, "Cblacs_gridinfo");
  need(get_, "Cblacs_get");
  need(to_communicator_, "Cblacs2sys_handle");
  need(sum_, "Cigsum2d");
  need(mpi_function_, mpi_function);
  find(abort_, "Cblacs_abort");
  find(bad_argument_, "PB_Cabort");

  // The two families of MPI are told apart before the engine is loaded, as that would bring a second one in.
  const bool open_mpi = services.find("ompi_mpi_comm_world", caller) != nullptr;
  readable_ = gridinfo_ != nullptr && !has_64_bit_integers();
  if (gridinfo_ != nullptr && !readable_) {
    fault_ = "the program's ScaLAPACK has 64-bit integers (ILP64)";
  } else if (mpi_function_ != nullptr && open_mpi != built_with_open_mpi) {
    fault_ = open_mpi ? "the program uses Open MPI, and gridgemm was built with another MPI"
                      : "gridgemm was built with Open MPI, and the program uses another MPI";
  } else if (missing != nullptr) {
    fault_ = fmt::format("no shared library of the program has {}", missing);
  }
}

/// Asks about no grid, and sees how wide the answers are.
bool Blacs::has_64_bit_integers() const {
  constexpr int untouched = 0x55555555;
  alignas(std::int64_t) std::array<std::array<int, 2>, 4> answers{};
  answers.fill({untouched, untouched});
  using AnyWidth = void (*)(std::int64_t, int*, int*, int*, int*);
  reinterpret_cast<AnyWidth>(reinterpret_cast<void*>(gridinfo_))(-1, answers[0].data(), answers[1].data(),
                                                                 answers[2].data(), answers[3].data());
  return answers[0][1] != untouched;
}

ProcessGrid Blacs::grid(int context) const {
  ProcessGrid grid;
  gridinfo_(context, &grid.rows, &grid.cols, &grid.row, &grid.col);
  return grid;
}

MPI_Comm Blacs::communicator(int context) const {
  constexpr int grid_communicator = 10;
  int handle = 0;
  get_(context, grid_communicator, &handle);
  return to_communicator_(handle);
}

int Blacs::sum(int context, int value) const {
  sum_(context, "All", " ", 1, 1, &value, 1, -1, -1);
  return value;
}

bool Blacs::shares_mpi_with(void* library) const { return dlsym(library, mpi_function) == mpi_function_; }

void Blacs::report_bad_argument(int context, const std::string& routine, int code) const {
  if (bad_argument_ == nullptr) abort(fmt::format("{}: parameter {} has an illegal value", routine, -code));
  bad_argument_(context, routine.c_str(), code);
}

void Blacs::abort(const std::string& message) const {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  fmt::print(stderr, "gridgemm: rank {} on {}: {}\n", launchers_rank(number_in_environment).value_or(0),
             host.data(), message);
  wait_until_read(STDERR_FILENO);
  if (abort_ != nullptr && fault_.empty()) abort_(-1, 1);
  std::_Exit(1);
}

}  // namespace gridgemm::detail::scalapack
