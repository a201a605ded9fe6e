#include "io/commit/update.hpp"

#include <algorithm>

#include "core/clock.hpp"
#include "io/commit/atomic_replace.hpp"
#include "io/commit/scratch.hpp"
#include "io/dataset/whole_values.hpp"
#include "io/first_rank.hpp"
#include "io/formats/lookup.hpp"

namespace gridgemm::detail {
namespace io {

class Update {
 public:
  MatrixName name;
  Lease turn;
  FileVersion version{};
  Id file;  ///< stays as it is when another job puts a new one in its place; none for .npy
  bool begun = false;
};

namespace {

/// Follows the soft links in a dataset's name, as far as they stay in its file.
std::string real_name(const fs::path& file, const std::string& dataset) {
  Links links;
  const ObjectPtr root = links.root(file);
  ObjectPtr object = root;
  for (const std::string& name : path_names(dataset)) {
    object = links.child(object, name);
    if (!object || object->file != root->file) return dataset;
  }
  return object->path;
}

/// What lies below an array is a slice of it.
Replaced overlap(const MatrixName& one, bool is_array, const MatrixName& other) {
  std::error_code gone;
  // Comparing inodes alone could fall either side of another job's rename.
  if (one.file != other.file && !fs::equivalent(one.file, other.file, gone)) return Replaced::none;
  if (one.dataset == other.dataset || (is_array && other.dataset.starts_with(one.dataset + "/")))
    return Replaced::whole;
  return one.dataset.starts_with(other.dataset + "/") || other.dataset.starts_with(one.dataset + "/")
             ? Replaced::partial
             : Replaced::none;
}

bool holds_the_same(hid_t then, hid_t now, const std::string& top, ProgressMonitor& monitor) {
  const auto paths = paths_in(then, top);
  return paths == paths_in(now, top) && std::ranges::all_of(paths, [&](const std::string& path) {
           const Entry entry = find_entry(then, path);
           return entry == find_entry(now, path) &&
                  (entry != Entry::dataset ||
                   same_values(open_object(then, path).get(), open_object(now, path).get(), monitor));
         });
}

}  // namespace

const std::string& dataset_of(const Update& update) { return update.name.dataset; }

void require_unchanged(const Update& update, ProgressMonitor& monitor) {
  const FileVersion now = version_of(update.name.file);
  if (now == update.version) return;
  // Jobs that write the file's other datasets replace it too. Of a file that was written over, the old values
  // are gone.
  if (!update.file || now == FileVersion{} || now[0] == update.version[0] ||
      !holds_the_same(update.file.get(), open_to_read(update.name.file).get(), update.name.dataset,
                      monitor)) {
    throw failure("another program has changed it since it was read, and that change would be lost");
  }
}

}  // namespace io

using namespace io;

std::vector<Replaced> overlaps(const Communicator& comm, const std::string& result,
                               const std::vector<std::string>& homes) {
  std::string found(homes.size(), char(Replaced::none));
  on_first_rank(comm, [&] {
    const auto compare = [&](const MatrixName& home, bool is_array) {
      for (std::size_t i = 0; i < homes.size(); ++i)
        found[i] = char(overlap(home, is_array, split_name(homes[i])));
    };
    const MatrixName name = output_name(result);
    if (is_for_npy(name.file)) return compare(name, true);
    look_into(name, [&](const Object& replaced) {
      compare({replaced.file->real_path, replaced.path}, replaced.kind == Entry::dataset);
    });
  });
  std::vector<Replaced> all;
  for (const char each : comm.broadcast(found)) all.push_back(Replaced(each));
  return all;
}

std::shared_ptr<const Update> begin_update(const Communicator& comm, const std::string& result,
                                           const std::function<void()>& waiting) {
  const auto queueing = comm.monitor()->expect(HUGE_VAL);
  const auto update = comm.rank() == 0 ? std::make_shared<Update>() : nullptr;
  const auto try_for_a_second = [&] {
    const MatrixName typed = output_name(result);
    about(typed.text(), [&] {
      const fs::path file = resolve_target(typed.file);
      const bool npy = is_for_npy(typed.file);
      update->name = {file, npy ? "" : real_name(file, typed.dataset)};
      const std::string subject =
          fmt::format("update-{:08x}", std::uint32_t(std::hash<std::string>{}(update->name.dataset)));
      const Stopwatch watch;
      if (update->turn.take(hidden_beside(update->name.file, subject), [&](Lease::Attempt /*unused*/) {
            return watch.seconds() < 1;
          }) != Lease::Attempt::taken) {
        return;
      }
      update->version = version_of(update->name.file);
      if (!npy) update->file = open_to_read(update->name.file);
      update->begun = true;
    });
  };
  for (;; waiting()) {
    on_first_rank(comm, try_for_a_second);
    if (comm.max(Index{update && update->begun}) == 1) return update;
  }
}

}  // namespace gridgemm::detail
