#pragma once

#include <cfenv>
#include <cstddef>
#include <ctime>

// The drop-in is three libraries, so that a program gets no more of it than it uses:
//
//   entry      the exported names. It alone is in the program's global scope, and needs only the C library.
//   dispatch   decides on each call, and keeps the summary. It is loaded privately at the first call.
//   engine     multiplies, with MPI and BLAS. It is loaded privately at the first call that is taken.
//
// This is what the first two know of each other.

namespace gridgemm::detail::scalapack {

/// One of the exported names.
struct Routine {
  const char* name;
  const char* pblas_name;  ///< of the routine that it stands for, such as "pdgemm_"
  std::size_t arguments;
  bool insists;  ///< it has our prefix, so the caller wants no other library
};

/// A call as it arrived. All of PBLAS's arguments are pointers.
struct RawCall {
  static constexpr std::size_t count = 19;  ///< GEMM's, which has the most

  const Routine* routine;
  const void* caller;        ///< an address in the code that made it
  void* arguments[count];    // NOLINT(modernize-avoid-c-arrays): std::array may call the C++ library
  std::fenv_t* environment;  ///< the caller's floating-point modes and flags, which it gets back
};

/// What the entry library does for the dispatcher.
struct Services {
  /// The definition of a symbol that the caller would get; null if there is none. It is slow.
  void* (*find)(const char* name, const void* caller);

  /// Likewise, of the routine that would have got the call without us.
  void* (*find_next)(const RawCall& call);

  /// Calls that routine, in the caller's floating-point environment.
  void (*pass_on)(void* next, const RawCall& call);
};

/// The dispatcher's one symbol, gridgemm_dispatcher. It runs in the default floating-point environment.
struct Dispatcher {
  void (*dispatch)(const RawCall& call, const Services& services) noexcept;

  /// At the program's end. It began at that time, by CLOCK_MONOTONIC.
  void (*finish)(const std::timespec& began) noexcept;
};

}  // namespace gridgemm::detail::scalapack
