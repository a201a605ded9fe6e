#include "io/hdf5/hdf5.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "io/formats/format_detection.hpp"
#include "io/matrix_file.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail {

std::string hdf5_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  io::check(H5get_libversion(&major, &minor, &release));
  return fmt::format("{}.{}.{}", major, minor, release);
}

namespace io {
namespace {

/// Of the error stack: upward the cause, and downward the call that we made.
H5E_error2_t first_error(H5E_direction_t direction) {
  H5E_error2_t found{};
  const auto take_first = [](unsigned, const H5E_error2_t* error, void* first) {
    *static_cast<H5E_error2_t*>(first) = *error;
    return herr_t{1};
  };
  H5Ewalk2(H5E_DEFAULT, direction, take_first, &found);
  return found;
}

Id posix_access(bool locking) {
  Id access = own(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_sec2(access.get()));
  // A sieve costs a copy, and would write back stale bytes between this rank's tiles, which are another
  // rank's.
  check(H5Pset_sieve_buf_size(access.get(), 0));
  check(H5Pset_file_locking(access.get(), locking, true));
  // MATLAB's files have the oldest format, which was the default before HDF5 2.
  check(H5Pset_libver_bounds(access.get(), H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST));
  return access;
}

/// HDF5 1.10 crashes later on if it has failed to close a file. So one that cannot be flushed is cut off from
/// the disk, and then closes into memory. Returns the cause, if it came to that.
std::string flush_or_cut_off(hid_t file) {
  unsigned intent = 0;
  if (H5Iget_type(file) != H5I_FILE || H5Fget_intent(file, &intent) < 0 || (intent & H5F_ACC_RDWR) == 0 ||
      H5Fflush(file, H5F_SCOPE_LOCAL) >= 0) {
    return "";
  }
  std::string cause = last_cause();
  const Handle<int> memory(memfd_create("unwritten", MFD_CLOEXEC), close);
  void* descriptor = nullptr;
  if (H5Fget_vfd_handle(file, H5P_DEFAULT, &descriptor) >= 0)
    dup2(memory.get(), *static_cast<int*>(descriptor));
  H5Fflush(file, H5F_SCOPE_LOCAL);  // it reports the last failure again, and leaves the cache in order
  return cause;
}

Entry find_last_step(hid_t file, const std::string& path) {
  if (check(H5Lexists(file, path.c_str(), H5P_DEFAULT)) == 0) return Entry::nothing;

  bool external = false;
  const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t, void* seen) {
    *static_cast<bool*>(seen) = true;
    return herr_t{-1};
  };
  const Id access = own(H5Pcreate(H5P_LINK_ACCESS));
  check(H5Pset_elink_cb(access.get(), refuse, &external));
  const hid_t found = H5Oopen(file, path.c_str(), access.get());
  if (found < 0) {
    // HDF5 keeps the part of a header that it could read, and would show it later without its attributes.
    if (disk_has_failed()) throw_last_error();
    return external ? Entry::external_link : Entry::broken_link;
  }

  return kind_of(own(found).get());
}

}  // namespace

QuietErrors::QuietErrors()
    : replaced_(H5Eget_auto2(H5E_DEFAULT, &handler_, &data_) >= 0 &&
                H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr) >= 0) {}

QuietErrors::~QuietErrors() {
  if (replaced_) H5Eset_auto2(H5E_DEFAULT, handler_, data_);
}

void about(const std::string& subject, const std::function<void()>& work) {
  const QuietErrors quiet;
  try {
    work();
  } catch (const Error& error) {
    throw reworded(error, subject + ": " + error.what());
  }
}

void about_input(const std::string& subject, const std::function<void()>& work) {
  try {
    about(subject, work);
  } catch (const Error& error) {
    throw Error(Status::bad_input, printable(error.what()), false, error.cause(), error.rank());
  }
}

std::string last_cause() {
  const char* description = first_error(H5E_WALK_UPWARD).desc;
  if (description == nullptr) return "no cause given";
  // The POSIX driver buries the system's message among buffer addresses and a time stamp.
  std::string cause = description;
  const std::string lead = "error message = '";
  const std::size_t found = cause.find(lead);
  if (found == std::string::npos) return cause;
  const std::size_t start = found + lead.size();
  return cause.substr(0, cause.find_first_of(":,")) + ": " +
         cause.substr(start, cause.find('\'', start) - start);
}

bool disk_has_failed() {
  const H5E_error2_t error = first_error(H5E_WALK_UPWARD);
  return error.maj_num == H5E_IO && (error.min_num == H5E_READERROR || error.min_num == H5E_WRITEERROR);
}

void expect_known_format(const std::string& cause) {
  const auto mentions = [&](const char* words) { return cause.find(words) != std::string::npos; };
  // The version of an object header is left out, as that is where a damaged address first shows.
  if (!mentions("version number") || !(mentions("message") || mentions("superblock"))) return;
  throw bad_input(
      "is in a format too new for this program's HDF5 {} ({}); save it without libver=\"latest\", convert "
      "it with a newer HDF5's h5repack -n -f GZIP=1 OLD.h5 NEW.h5, or build gridgemm with that HDF5{}",
      hdf5_version(), cause,
      mentions("datatype") ? ". In place of HDF5 2's native complex, save a compound of {r, i}" : "");
}

void throw_last_error() {
  const char* const outermost = first_error(H5E_WALK_DOWNWARD).func_name;
  const std::string call = outermost != nullptr ? outermost : "HDF5";
  const std::string cause = last_cause();
  const bool disk = disk_has_failed();
  expect_known_format(cause);
  throw Error(Status::failure, fmt::format("{} failed: {}", call, cause), false,
              disk ? Cause::disk : Cause::other);
}

Id own(hid_t id) {
  return {check(id), [](hid_t used) {
            int finalized = 0;
            MPI_Finalized(&finalized);
            if (finalized != 0) return;  // HDF5 shuts down with MPI, and takes its identifiers along
            const QuietErrors quiet;
            flush_or_cut_off(used);
            H5Idec_ref(used);
          }};
}

void close_file(Id file) {
  const std::string cause = flush_or_cut_off(file.get());
  check(H5Fclose(file.detach()));
  if (!cause.empty()) throw Error(Status::failure, "H5Fclose failed: " + cause, false, Cause::disk);
}

Id open_to_read(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) throw bad_input("no such file");
  if (error) throw bad_input("cannot read the file: {}", error.message());
  if (fs::is_directory(status)) throw bad_input("is a directory, not an HDF5 file; name a file in it");
  if (!fs::is_regular_file(status))
    throw bad_input("is not a regular file, and HDF5 cannot read a pipe or a device; save it to a file");
  if (access(path.c_str(), R_OK) != 0) {
    throw bad_input("cannot read the file: {}", std::generic_category().message(errno));
  }

  const bool locking = lock_error(path) == 0;
  const Id properties = posix_access(locking);
  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, properties.get());
  if (file >= 0) return own(file);

  if (disk_has_failed()) throw_last_error();
  const std::string cause = last_cause();
  const auto mentions = [&](const char* words) { return cause.find(words) != std::string::npos; };
  if (mentions("signature not found")) throw bad_input("{}", describe_foreign(path));
  if (mentions("truncated"))
    throw bad_input("the file is truncated, at {} bytes; write or copy it again", fs::file_size(path));
  if (mentions("Too many open files")) throw bad_input("too many files are open; raise ulimit -n");
  if (mentions("unable to lock") && !locking)
    throw bad_input("its file system has no locks ({}); unset HDF5_USE_FILE_LOCKING", cause);
  if (mentions("unable to lock") || mentions("already open")) {
    throw bad_input("another program has the file open for writing ({})", cause);
  }
  expect_known_format(cause);
  throw bad_input("the file is damaged or truncated ({})", cause);
}

int descriptor_of(hid_t file) {
  void* handle = nullptr;
  check(H5Fget_vfd_handle(file, H5P_DEFAULT, &handle));
  return *static_cast<const int*>(handle);
}

int lock_error(const fs::path& path) {
  const Handle<int> file(open(path.c_str(), O_RDONLY | O_CLOEXEC), close);
  return file.get() < 0 || flock(file.get(), LOCK_SH | LOCK_NB) == 0 || errno == EWOULDBLOCK ? 0 : errno;
}

Id scratch_access() { return posix_access(false); }

Id open_to_write(const fs::path& path) {
  return own(H5Fopen(path.c_str(), H5F_ACC_RDWR, scratch_access().get()));
}

Id link_creation() {
  Id links = own(H5Pcreate(H5P_LINK_CREATE));
  check(H5Pset_create_intermediate_group(links.get(), 1));
  check(H5Pset_char_encoding(links.get(), H5T_CSET_UTF8));
  return links;
}

Index user_block_size(hid_t file) {
  const Id creation = own(H5Fget_create_plist(file));
  hsize_t bytes = 0;
  check(H5Pget_userblock(creation.get(), &bytes));
  return narrow<Index>(bytes);
}

Entry kind_of(hid_t object) {
  const H5I_type_t kind = check(H5Iget_type(object));
  if (kind == H5I_DATASET) return Entry::dataset;
  return kind == H5I_GROUP ? Entry::group : Entry::other;
}

Entry find_entry(hid_t file, const std::string& path) {
  Entry entry = Entry::group;
  for (const std::string& step : path_steps(path)) {
    if (entry == Entry::external_link) break;
    if (entry != Entry::group) return Entry::nothing;
    entry = find_last_step(file, step);
  }
  return entry;
}

bool is_hard_link(hid_t file, const std::string& path) {
  H5L_info_t link{};
  return H5Lget_info(file, path.c_str(), &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_HARD;
}

std::vector<std::string> list_members(hid_t file, const std::string& group) {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* into) noexcept {
    static_cast<std::vector<std::string>*>(into)->emplace_back(name);
    return herr_t{0};
  };
  check(
      H5Literate_by_name(file, group.c_str(), H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names, H5P_DEFAULT));
  return names;
}

Id open_object(hid_t file, const std::string& path) { return own(H5Oopen(file, path.c_str(), H5P_DEFAULT)); }

std::vector<std::string> paths_in(hid_t file, const std::string& path) {
  std::vector paths{path};
  if (find_entry(file, path) != Entry::group) return paths;
  for (const std::string& member : list_members(file, path)) paths.push_back(member_path(path, member));
  return paths;
}

void track_order(hid_t creation) {
  constexpr unsigned flags = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
  check(H5Pset_link_creation_order(creation, flags));
  check(H5Pset_attr_creation_order(creation, flags));
}

Id group_creation(bool tracked) {
  Id creation = own(H5Pcreate(H5P_GROUP_CREATE));
  if (tracked) track_order(creation.get());
  return creation;
}

std::vector<hsize_t> extents_of(hid_t dataset) {
  const Id space = dataspace_of(dataset);
  std::vector<hsize_t> extents(check(H5Sget_simple_extent_ndims(space.get())));
  check(H5Sget_simple_extent_dims(space.get(), extents.data(), nullptr));
  return extents;
}

std::vector<hsize_t> chunk_of(hid_t dataset) {
  const Id creation = creation_of(dataset);
  if (H5Pget_layout(creation.get()) != H5D_CHUNKED) return {};
  std::vector<hsize_t> chunk(H5S_MAX_RANK);
  chunk.resize(check(H5Pget_chunk(creation.get(), H5S_MAX_RANK, chunk.data())));
  return chunk;
}

bool is_extendible(hid_t dataset) {
  auto most = extents_of(dataset);
  check(H5Sget_simple_extent_dims(dataspace_of(dataset).get(), nullptr, most.data()));
  return most != extents_of(dataset) && !chunk_of(dataset).empty();
}

}  // namespace io
}  // namespace gridgemm::detail
