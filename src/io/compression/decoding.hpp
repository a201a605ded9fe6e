#pragma once

#include "io/input.hpp"

// Reading compressed datasets so that each chunk is decoded once, by one rank. The ranks take pieces of whole
// chunks in turn, and pass the values on either at once or through a temporary file. The buffers for that
// take the place of the input's cache of chunks.

namespace gridgemm::detail::io {

/// Whether the dataset is compressed, or has narrow chunks that are best read whole too, and has not been
/// cached.
bool decodes(InputMatrix& input);

/// Whether each page of a stack has chunks of its own, all of which fit in the cache.
bool caches_a_page(InputMatrix& input);

struct Audience {
  std::function<Handle<std::byte*>(Index bytes)> allocate;

  /// Gets what read() would deliver, in memory from `allocate` that is valid during the call.
  std::function<void(const Runs& rows, const Runs& cols, std::byte* dense)> visit;
};

/// Shows all the values of an input that decodes() to every rank's audience, a part at a time. Collective.
void decode_for_all(const Communicator& comm, InputMatrix& input, const Audience& audience,
                    const std::function<void(double)>& progress);

/// Decodes those of the inputs that need it into a temporary file beside the file of the matrix `beside`.
/// Their read() uses that while the result lives. The result is null, and the inputs are as they were, if
/// that cannot be done and leave `spare_bytes` free. Collective.
std::shared_ptr<void> cache(const Communicator& comm, std::vector<InputMatrix*> inputs,
                            const std::string& beside, Index spare_bytes,
                            const std::function<void(double)>& progress);

}  // namespace gridgemm::detail::io
