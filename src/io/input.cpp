#include "io/input.hpp"

#include <algorithm>

#include "core/scalar.hpp"
#include "io/compression/decoding.hpp"
#include "io/dataset/dataset.hpp"
#include "io/dataset/storage.hpp"
#include "io/dataset/virtual.hpp"
#include "io/first_rank.hpp"
#include "io/formats/sliced_name.hpp"
#include "io/formats/slicing.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy_source.hpp"

namespace gridgemm::detail {
namespace io {
namespace {

class Input final : public InputMatrix {
 public:
  Input(const std::shared_ptr<OpenFile>& file, SlicedName name, Found found, const Reading& reading)
      : Input(std::move(name), std::move(found), reading) {
    dataset_.open_alone(file, found_.path);
    dataset_.read_with(reading.readers);
    subarray_.read_from(std::bind_front(&Dataset::read, &dataset_));
  }

  Input(const std::shared_ptr<NpySource>& file, SlicedName name, const Reading& reading)
      : Input(std::move(name), file->take_array(), reading) {
    subarray_.read_from([this, file](const Runs& rows, const Runs& cols, std::byte* dense,
                                     Access /*unused*/) { file->read(matrix_.cols, rows, cols, dense); });
  }

  /// Collective. A chunk is decoded whole by whoever needs part of it, and compact data comes with the
  /// metadata, so only contiguous data gains from MPI-IO.
  void share(const Communicator& comm) {
    const fs::path file = comm.broadcast(found_.is_npy() ? fs::path() : found_.file->path);
    if (comm.min(Index{matrix_.storage == Storage::contiguous}) == 0 || !ParallelFile::suits(comm, file))
      return;
    // On NFS, ROMIO locks even to read, and aborts if it cannot. ENOSYS is Lustre's, where it does not.
    const int refusal = lock_error(file);
    if (comm.min(Index{refusal == 0 || refusal == ENOSYS}) == 1)
      comm.agree([&] { about(name(), [&] { dataset_.open_shared(comm, file, found_.path, false); }); });
  }

  [[nodiscard]] std::string name() const override { return name_.text(); }
  [[nodiscard]] Index collective_transfers() const override { return dataset_.collective_transfers(); }

  [[nodiscard]] Index cache_bytes() const override {
    return matrix_.may_have_chunks() ? reading_.cache_bytes : 0;
  }

  [[nodiscard]] Header header() const override {
    return {folding_.rows, folding_.cols, type_, Order::row_major,
            std::max(matrix_.element.bytes, size_of(type_))};
  }

  [[nodiscard]] const Extents& extents() const override { return found_.extents; }
  [[nodiscard]] const Origin& origin() const override { return found_.origin; }
  [[nodiscard]] bool integral() const override { return matrix_.element.integral; }

  [[nodiscard]] bool decodes() override { return io::decodes(*this); }
  void decode_for_all(const Communicator& comm, const Audience& audience,
                      const std::function<void(double)>& progress) override {
    io::decode_for_all(comm, *this, audience, progress);
  }
  [[nodiscard]] Dataset& dataset() override { return dataset_; }
  [[nodiscard]] Subarray& subarray() override { return subarray_; }

  void fold(Index rows, Index cols) override {
    if (std::exchange(folded_, true) && (rows != folding_.rows || cols != folding_.cols))
      throw bad_input("{}: its axes would mean one thing to one member, and another to the next", name());
    subarray_.fold(rows, cols);
    if (!subarray_.is_whole()) return;
    matrix_.rows = rows;
    matrix_.cols = cols;
  }

  void read_as(Type type) override {
    if (is_complex(matrix_.element.natural) && !is_complex(type)) {
      const auto text = fmt::format("{}: is complex, and reading it as {} would drop its imaginary part",
                                    name(), gridgemm::detail::name(type));
      throw Error(Status::bad_input, text, true);
    }
    type_ = type;
  }

  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access access) override {
    if (folding_.rows * folding_.cols == 0) return;  // the dataset may hold its dimensions instead
    about_input(name(), [&] {
      subarray_.read(rows, cols, dense, access);
      convert(matrix_.element, type_, dense, rows.count * cols.count);
    });
  }

  void write(const Runs& /*rows*/, const Runs& /*cols*/, const std::byte* /*dense*/,
             Access /*access*/) override {
    throw failure("{}: an input cannot be written", name());
  }

 private:
  Input(SlicedName name, Found found, const Reading& reading)
      : reading_(reading), name_(std::move(name)), found_(std::move(found)), type_(matrix_.element.natural) {
    matrix_.element.as_mask = reading.as_mask;
  }

  Reading reading_;
  SlicedName name_;
  Found found_;
  Description& matrix_ = found_.matrix;  ///< all that is stored
  Subarray subarray_ = take_slice(found_, name_.slice);
  const Folding& folding_ = subarray_.folding();
  bool folded_ = false;
  Type type_ = Type::f64;
  Dataset dataset_{matrix_};
};

/// Opens a name on all ranks.
class Opening {
 public:
  Opening(const Communicator& comm, const Reading& reading, bool may_be_group)
      : comm_(comm), reading_(reading), may_be_group_(may_be_group) {}

  InputSet open(const std::string& typed) {
    constexpr int attempts = 5;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      ParallelFile::close_abandoned(comm_);
      InputSet set = open_together(typed);
      // If another job has put a new file in its place, the ranks may have opened different ones.
      if (comm_.max(Index{comm_.rank() == 0 && is_stale(set)}) == 0) return set;
    }
    throw Error(Status::bad_input, typed + ": another program keeps changing the file", true);
  }

 private:
  [[nodiscard]] bool is_stale(const InputSet& set) const {
    return links_.stale() || std::ranges::any_of(set.members, [](const auto& member) {
             return has_stale_files(member.second->dataset().matrix());
           });
  }

  InputSet open_together(const std::string& typed) {
    InputSet set;
    // Rank 0 goes first, so that a bad file is opened once and not by every rank.
    on_first_rank(comm_, [&] {
      name_ = split_input_name(typed);
      path_ = fs::absolute(name_.array.file);
      set = open_alone();
    });
    name_ = {{comm_.broadcast(name_.array.file), comm_.broadcast(name_.array.dataset)},
             comm_.broadcast(name_.slice)};
    path_ = comm_.broadcast(path_);
    comm_.agree([&] {
      if (comm_.rank() != 0) set = open_alone();
    });
    std::string found = set.group ? "a group of" : "";
    for (const auto& [member, input] : set.members) {
      found += fmt::format("{}{} {}{}", set.group ? " " + member + " " : "", format_extents(input->extents()),
                           name(input->header().type),
                           input->origin().order == Order::column_major ? " column-major" : "");
    }
    const std::string expected = comm_.broadcast(found);
    const int ranks_here = comm_.node().size();
    comm_.agree([&] {
      if (found != expected)
        throw bad_input("{}: is {:.200} here, but {:.200} on rank 0", set.name, found, expected);
      for (const auto& member : set.members) {
        InputMatrix& input = *member.second;
        about(input.name(), [&] { expect_room_to_decode(input.dataset().matrix(), ranks_here); });
      }
    });
    if (!set.group) dynamic_cast<Input&>(*set.members.at("")).share(comm_);
    return set;
  }

  InputSet open_alone() {
    InputSet set;
    about_input(name_.text(), [&] {
      if (!is_npy_file(path_)) return;
      const auto file = std::make_shared<NpySource>(path_, name_.array.dataset, reading_);
      set = {.name = name_.text(), .home = file->home()};
      set.members[""] = std::make_shared<Input>(file, name_, reading_);
    });
    if (set.members.empty()) set = open_hdf5();
    if (!set.group) set.home = member_path(set.home, set.members.at("")->subarray().identity());
    return set;
  }

  InputSet open_hdf5() {
    std::string& dataset = name_.array.dataset;
    std::optional<Lookup> lookup;
    Variable variable;
    InputSet set;
    std::vector<std::string> members{""};
    about_input(name_.text(), [&] {
      lookup.emplace(path_, reading_);
      if (dataset.empty()) dataset = lookup->only_matrix();
      variable = lookup->find(dataset);
      set = {.name = name_.text(),
             .home = variable.object->home(),
             .group = may_be_group_ && name_.slice.empty() && variable.is_group()};
      if (set.group) members = lookup->members(variable);
    });

    const auto name_of = [&](const std::string& member) {
      return SlicedName{{name_.array.file, member_path(dataset, member)}, name_.slice};
    };
    std::map<std::shared_ptr<SourceFile>, std::map<std::string, Found>> by_file;
    for (const std::string& member : members) {
      about_input(name_of(member).text(), [&] {
        Found found = lookup->matrix(set.group ? lookup->member(variable, member) : variable);
        by_file[found.file].emplace(member, std::move(found));
      });
      comm_.monitor()->beat();
    }
    for (auto& [source, matrices] : by_file) {
      const auto file = std::make_shared<OpenFile>(source, reading_.cache_bytes / std::ssize(by_file));
      for (auto& entry : matrices) {
        const SlicedName name = name_of(entry.first);
        about_input(name.text(), [&] {
          set.members[entry.first] = std::make_shared<Input>(file, name, std::move(entry.second), reading_);
        });
      }
    }
    links_ = lookup->links();
    return set;
  }

  const Communicator& comm_;
  Reading reading_;
  bool may_be_group_;
  SlicedName name_;
  fs::path path_;
  Links links_;  ///< of the last attempt
};

}  // namespace
}  // namespace io

std::shared_ptr<InputMatrix> InputMatrix::open(const Communicator& comm, const std::string& name,
                                               const Reading& reading) {
  return io::Opening(comm, reading, false).open(name).members.at("");
}

InputSet InputSet::open(const Communicator& comm, const std::string& name, const Reading& reading) {
  return io::Opening(comm, reading, true).open(name);
}

}  // namespace gridgemm::detail
