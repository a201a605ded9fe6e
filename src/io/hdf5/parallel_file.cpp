#include "io/hdf5/parallel_file.hpp"

#include <cstdlib>

namespace gridgemm::detail::io {
namespace {

using Files = std::vector<std::shared_ptr<ParallelFile>>;

int close_at_finalize(MPI_Comm /*self*/, int /*key*/, void* attribute, void* /*extra*/) {
  const std::unique_ptr<Files> files(static_cast<Files*>(attribute));
  const QuietErrors quiet;
  for (const auto& file : *files) {
    try {
      file->close();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): these hold inputs and discarded results
    }
  }
  return MPI_SUCCESS;
}

/// The files in the order in which they were opened, which their ranks agree on. The list hangs on
/// MPI_COMM_SELF, whose attributes MPI_Finalize deletes latest first: before HDF5's own hook, and while MPI
/// still works.
Files& open_files() {
  static Files* const files = [] {
    check(H5open());
    int key = MPI_KEYVAL_INVALID;
    check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_at_finalize, &key, nullptr),
              "MPI_Comm_create_keyval");
    auto list = std::make_unique<Files>();
    check_mpi(MPI_Comm_set_attr(MPI_COMM_SELF, key, list.get()), "MPI_Comm_set_attr");
    return list.release();
  }();
  return *files;
}

Handle<MPI_Group> group_of(const Communicator& comm) {
  MPI_Group group = MPI_GROUP_NULL;
  check_mpi(MPI_Comm_group(comm.get(), &group), "MPI_Comm_group");
  return {group, [](MPI_Group used) { MPI_Group_free(&used); }};
}

/// Open MPI takes these from the environment alone, when the process opens its first file. The user's values
/// win, and a caller may have opened a file already, so no result may depend on them. Data sieving drops
/// values from a collective read only if the ranks' selections overlap (open-mpi/ompi#10546), and the shares
/// of a Distribution never do.
void configure_open_mpi() {
  for (const char* setting : {
           "OMPI_MCA_fbtl_posix_read_datasieving",
           "OMPI_MCA_fcoll_individual_priority",  // two ranks would never combine their short stretches
       }) {
    if (setenv(setting, "0", 0) != 0) throw failure("cannot set {}", setting);
  }
}

/// ROMIO, which is MPICH's MPI-IO, locks the file to sieve a write, and aborts where there are no locks.
Handle<MPI_Info> hints() {
  MPI_Info info = MPI_INFO_NULL;
  check_mpi(MPI_Info_create(&info), "MPI_Info_create");
  Handle<MPI_Info> owned(info, [](MPI_Info used) { MPI_Info_free(&used); });
  check_mpi(MPI_Info_set(info, "romio_ds_write", "disable"), "MPI_Info_set");
  return owned;
}

}  // namespace

void in_step(const Communicator& comm, const fs::path& path, const std::function<void()>& calls) {
  try {
    calls();
  } catch (const Error& error) {
    comm.monitor()->fall_out(fmt::format("{}: {}", path.string(), error.what()));
    throw;
  }
}

bool ParallelFile::suits(const Communicator& comm, const fs::path& path) {
  // ROMIO takes what precedes a colon for a file system's name, and Open MPI 4 copies paths into 256 bytes.
  constexpr std::size_t longest_path = 230;
  return comm.size() > 1 && path.native().find(':') == std::string::npos &&
         path.native().size() <= longest_path;
}

std::shared_ptr<ParallelFile> ParallelFile::open(const Communicator& comm, const fs::path& path,
                                                 bool writable) {
  configure_open_mpi();
  const Id access = own(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_mpio(access.get(), comm.get(), hints().get()));
  auto file = std::make_shared<ParallelFile>();
  file->ranks_ = group_of(comm);
  open_files().push_back(file);
  file->file_ = check(H5Fopen(path.c_str(), writable ? H5F_ACC_RDWR : H5F_ACC_RDONLY, access.get()));
  return file;
}

void ParallelFile::close_abandoned(const Communicator& comm) {
  const auto ranks = group_of(comm);
  Files& files = open_files();
  for (auto file = files.begin(); file != files.end();) {
    int likeness = MPI_UNEQUAL;
    check_mpi(MPI_Group_compare(ranks.get(), (*file)->ranks_.get(), &likeness), "MPI_Group_compare");
    if (likeness == MPI_IDENT && comm.max(Index{file->use_count()}) == 1) {
      const auto abandoned = *file;
      file = files.erase(file);
      comm.agree([&] { about("closing an earlier file", [&] { abandoned->close(); }); });
    } else {
      ++file;
    }
  }
}

void ParallelFile::close() {
  if (file_ >= 0) check(H5Fclose(std::exchange(file_, H5I_INVALID_HID)));
}

}  // namespace gridgemm::detail::io
