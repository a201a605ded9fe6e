#include "io/compression/lzf.hpp"

extern "C" {  // which only some distributions add to the header
#include <lzf.h>
}

#include <algorithm>
#include <cerrno>
#include <climits>

namespace gridgemm::detail::io {
namespace {

/// Replaces `*buffer`, and returns the bytes decoded; 0 is failure. The third parameter is the chunk's size,
/// but a filter that ran before this one may have added to that.
std::size_t decode(unsigned flags, std::size_t parameter_count, const unsigned* parameters, std::size_t bytes,
                   std::size_t* capacity, void** buffer) {
  if ((flags & H5Z_FLAG_REVERSE) == 0 || bytes == 0) return 0;
  const std::size_t expected = std::max<std::size_t>(parameter_count > 2 ? parameters[2] : 0, bytes);
  for (std::size_t room = expected; room <= UINT_MAX; room *= 2) {
    void* decoded = H5allocate_memory(room, true);
    if (decoded == nullptr) break;
    const unsigned length = lzf_decompress(*buffer, unsigned(bytes), decoded, unsigned(room));
    const bool needs_more = length == 0 && errno == E2BIG;
    if (length > 0) {
      std::swap(decoded, *buffer);
      *capacity = room;
    }
    H5free_memory(decoded);
    if (!needs_more) return length;
  }
  return 0;
}

}  // namespace

void register_lzf() {
  const H5Z_class2_t filter{.version = H5Z_CLASS_T_VERS,
                            .id = lzf_filter,
                            .encoder_present = 0,
                            .decoder_present = 1,
                            .name = "lzf",
                            .filter = decode};
  check(H5Zregister(&filter), "H5Zregister");
}

}  // namespace gridgemm::detail::io
