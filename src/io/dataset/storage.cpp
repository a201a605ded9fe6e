#include "io/dataset/storage.hpp"

#include <unistd.h>

extern "C" {  // which only some distributions add to the header
#include <lzf.h>
}

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "core/text.hpp"
#include "io/dataset/virtual.hpp"
#include "platform/node.hpp"

namespace gridgemm::detail::io {
namespace {

/// In floating point, since a damaged header can claim anything.
long double product_of(const Extents& extents) {
  long double product = 1;
  for (const Index extent : extents) product *= static_cast<long double>(hsize_t(extent));
  return product;
}

long double bytes_claimed(const Description& matrix) {
  return product_of(matrix.extents) * matrix.element.bytes;
}

long double count_chunks(const Description& matrix) {
  Extents grid;
  for (std::size_t axis = 0; axis < matrix.chunk.size(); ++axis)
    grid.push_back((matrix.extents[axis] - 1) / std::max<Index>(matrix.chunk[axis], 1) + 1);
  return product_of(grid);
}

void expect_held(const Description& matrix, long double held) {
  if (held >= bytes_claimed(matrix)) return;
  throw bad_input(
      "is {}, which takes {:.0f} bytes, but only {:.0f} are stored; it is damaged or cut short, so "
      "copy or write it again",
      format_extents(matrix.extents), bytes_claimed(matrix), held);
}

Error never_written() { return bad_input("was created but never written; write its values"); }

/// The filter of h5py's compression="lzf", which h5py builds in and does not install as a plugin.
constexpr H5Z_filter_t lzf_filter = 32000;

/// Replaces `*buffer`, and returns the bytes decoded; 0 is failure. The third parameter is the chunk's size,
/// but a filter that ran before this one may have added to that.
std::size_t decode_lzf(unsigned flags, std::size_t parameter_count, const unsigned* parameters,
                       std::size_t bytes, std::size_t* capacity, void** buffer) {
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

void register_lzf() {
  const H5Z_class2_t filter{.version = H5Z_CLASS_T_VERS,
                            .id = lzf_filter,
                            .encoder_present = 0,
                            .decoder_present = 1,
                            .name = "lzf",
                            .filter = decode_lzf};
  check(H5Zregister(&filter));
}

void inspect_filters(hid_t creation) {
  const unsigned count = check(H5Pget_nfilters(creation));
  for (unsigned i = 0; i < count; ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter =
        check(H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr));
    if (filter == lzf_filter && H5Zfilter_avail(filter) <= 0) register_lzf();
    if (H5Zfilter_avail(filter) <= 0) {  // the search itself fails where the plugin folder is missing
      const char* const known = filter == H5Z_FILTER_SZIP ? "szip" : "unnamed";
      throw bad_input(
          "needs the HDF5 filter {} ({}), which is not installed; save it with gzip, or pip install "
          "hdf5plugin and export HDF5_PLUGIN_PATH=$(python3 -c 'import hdf5plugin; "
          "print(hdf5plugin.PLUGIN_PATH)')",
          filter, name[0] == '\0' ? known : name.data());
    }
  }
}

/// HDF5 counts the index of chunks at its size in the file, a tenth of what it takes in memory, and enlarges
/// the cache while it misses. An entry that is large by itself, such as a group's names, still gets room.
void limit_metadata_cache(hid_t dataset) {
  const Id file = own(H5Iget_file_id(dataset));
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  check(H5Fget_mdc_config(file.get(), &cache));
  cache.set_initial_size = true;
  cache.initial_size = cache.min_size = 256 * KiB;
  cache.incr_mode = H5C_incr__off;
  check(H5Fset_mdc_config(file.get(), &cache));
}

void inspect_chunks(hid_t dataset, hid_t creation, const Description& matrix) {
  inspect_filters(creation);
  expect_room_to_decode(matrix, 1);
  const long double chunks = count_chunks(matrix);
  constexpr Index many_chunks = 4096;
  if (chunks > many_chunks) limit_metadata_cache(dataset);

  // H5Dget_space_status compares bytes, so it cannot tell compressed chunks from missing ones.
  hsize_t written = 0;
  check(H5Dget_num_chunks(dataset, dataspace_of(dataset).get(), &written));
  if (written == 0) throw never_written();
  if (written < chunks)
    accept_gaps(dataset, fmt::format("only {} of its {:.0f} chunks were written", written, chunks));
}

void inspect_contiguous(hid_t dataset, const Description& matrix) {
  H5D_space_status_t space{};
  check(H5Dget_space_status(dataset, &space));
  if (space == H5D_SPACE_STATUS_NOT_ALLOCATED) throw never_written();
  hsize_t end = 0;
  check(H5Fget_filesize(own(H5Iget_file_id(dataset)).get(), &end));
  expect_held(matrix,
              std::min(H5Dget_storage_size(dataset), end - std::min<hsize_t>(H5Dget_offset(dataset), end)));
}

/// HDF5 reads what lies past the end of a raw file as zeros.
void inspect_raw_files(hid_t dataset, hid_t creation, unsigned count, Description& matrix) {
  std::array<char, PATH_MAX> prefix{};
  const Id access = own(H5Dget_access_plist(dataset));
  check(H5Pget_efile_prefix(access.get(), prefix.data(), prefix.size()));
  long double found = 0;
  for (unsigned i = 0; i < count && found < bytes_claimed(matrix); ++i) {
    std::array<char, PATH_MAX> name{};
    off_t start = 0;
    hsize_t length = 0;
    check(H5Pget_external(creation, i, name.size() - 1, name.data(), &start, &length));
    const fs::path path = fs::path(prefix.data()) / name.data();
    matrix.raw_files.emplace_back(path);
    std::error_code error;
    const long double size = fs::file_size(path, error);
    if (error || ::access(path.c_str(), R_OK) != 0) {
      throw bad_input(
          "keeps its values in {}, which is missing or unreadable; run in its folder, or name that "
          "in HDF5_EXTFILE_PREFIX",
          path.string());
    }
    const long double needed = std::min<long double>(length, bytes_claimed(matrix) - found);
    if (size < start + needed) {
      throw bad_input(
          "keeps its values in {}, which has {:.0f} bytes and needs {:.0f}; copy or write it again",
          path.string(), size, start + needed);
    }
    found += needed;
  }
  expect_held(matrix, found);
}

}  // namespace

void expect_room_to_decode(const Description& matrix, int ranks) {
  const auto bytes = Index(std::min(product_of(matrix.chunk) * matrix.element.bytes, 0x1p60L));
  // Asking the system takes too long to do for each small dataset.
  if (!matrix.filtered || bytes <= 16 * MiB || product_of(matrix.extents) == 0) return;
  const auto at_once = Index(std::min<long double>(ranks, count_chunks(matrix)));
  if (2 * bytes <= free_host_memory() / at_once) return;  // decoding holds a chunk twice
  throw bad_input(
      "has chunks of {}, too large for the {} of memory that is free; save it with smaller ones{}",
      format_bytes(bytes), format_bytes(free_host_memory()),
      at_once > 1 ? ", or start fewer ranks on each node" : "");
}

void accept_gaps(hid_t dataset, const std::string& gaps) {
  if (has_chosen_fill(dataset)) return;
  throw bad_input(
      "{}; write the rest, or create it with a fill value (in h5py, fillvalue=0; in netCDF, _FillValue)",
      gaps);
}

void inspect_storage(hid_t dataset, Description& matrix, int depth) {
  const Id creation = creation_of(dataset);
  const H5D_layout_t layout = check(H5Pget_layout(creation.get()));
  const unsigned raw_files = check(H5Pget_external_count(creation.get()));
  if (layout == H5D_VIRTUAL || raw_files > 0) matrix.storage = Storage::indirect;
  if (layout == H5D_COMPACT) matrix.storage = Storage::compact;
  if (layout == H5D_CHUNKED) {
    std::vector<hsize_t> chunk(matrix.extents.size());
    check(H5Pget_chunk(creation.get(), int(chunk.size()), chunk.data()));
    matrix.storage = Storage::chunked;
    matrix.chunk.assign(chunk.begin(), chunk.end());
    matrix.filtered = check(H5Pget_nfilters(creation.get())) > 0;
  }

  // A virtual dataset that grows with its sources is empty while they are missing.
  if (layout == H5D_VIRTUAL) return inspect_virtual(dataset, creation.get(), matrix, depth);
  if (product_of(matrix.extents) == 0) return;
  if (raw_files > 0) return inspect_raw_files(dataset, creation.get(), raw_files, matrix);
  if (layout == H5D_CHUNKED) return inspect_chunks(dataset, creation.get(), matrix);
  if (layout == H5D_COMPACT) return expect_held(matrix, H5Dget_storage_size(dataset));
  inspect_contiguous(dataset, matrix);
}

}  // namespace gridgemm::detail::io
