#include "scalapack/entry/lookup.hpp"

#include <dlfcn.h>
#include <link.h>

// These references make the linker export the BLACS of a program that has ScaLAPACK linked in statically.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] void Cblacs_gridinfo();
[[gnu::weak]] void Cblacs_get();
[[gnu::weak]] void Cblacs2sys_handle();
[[gnu::weak]] void Cigsum2d();
}
// NOLINTEND(readability-identifier-naming)

namespace gridgemm::detail::scalapack {
namespace {

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
[[gnu::used]] void (*const blacs[])() = {Cblacs_gridinfo, Cblacs_get, Cblacs2sys_handle, Cigsum2d};

Dl_info library_at(const void* address) {
  Dl_info library{};
  dladdr(address, &library);
  return library;
}

/// The path of the n-th library that is loaded; null after the last.
const char* nth_library(int n) {
  struct Walk {
    int left;
    const char* path;
  } walk{n, nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
        auto& at = *static_cast<Walk*>(data);
        if (at.left-- == 0) at.path = library->dlpi_name;
        return at.path == nullptr ? 0 : 1;
      },
      &walk);
  return walk.path;
}

/// In a library and those that it needs, if BLACS is among them. The library then stays loaded.
void* in_scope_of(const char* path, const char* name) {
  void* const library = path == nullptr || *path == '\0' ? nullptr : dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  void* const found = dlsym(library, "Cblacs_gridinfo") == nullptr ? nullptr : dlsym(library, name);
  const void* const ours = library_at(reinterpret_cast<void*>(in_scope_of)).dli_fbase;
  if (found != nullptr && library_at(found).dli_fbase != ours) return found;
  dlclose(library);
  return nullptr;
}

void* search(void* global, const char* name, const void* caller) {
  void* found = dlsym(global, name);
  if (found == nullptr) found = in_scope_of(library_at(caller).dli_fname, name);
  for (int n = 0; found == nullptr && nth_library(n) != nullptr; ++n)
    found = in_scope_of(nth_library(n), name);
  dlerror();  // NOLINT(concurrency-mt-unsafe): glibc's is. Our misses are not the program's errors
  return found;
}

}  // namespace

void* find(const char* name, const void* caller) { return search(RTLD_DEFAULT, name, caller); }

void* find_next(const RawCall& call) {
  void* const same = search(RTLD_NEXT, call.routine->name, call.caller);
  return same != nullptr ? same : search(RTLD_NEXT, call.routine->pblas_name, call.caller);
}

}  // namespace gridgemm::detail::scalapack
