#include "core/scalar.hpp"
#include "io/dataset.hpp"
#include "io/first_rank.hpp"
#include "io/matrix_file.hpp"
#include "io/naming.hpp"
#include "io/scratch.hpp"

namespace gridgemm::detail {
namespace io {
namespace {

/// As about(), where whatever goes wrong is the file's fault.
void about_input(const std::string& subject, const std::function<void()>& work) {
  try {
    about(subject, work);
  } catch (const Error& error) {
    throw Error(Status::bad_input, error.what());
  }
}

class Input final : public InputMatrix {
 public:
  Input(const std::shared_ptr<OpenFile>& file, MatrixName name, const Reading& reading)
      : reading_(reading), name_(std::move(name)) {
    about_input(name_.text(), [&] { matrix_ = inspect(file->get(), name_.dataset, reading.may_narrow); });
    type_ = matrix_.element.natural;
    origin_ = {reading.column_major ? Order::column_major : Order::row_major, "", matrix_.element.name};
    dataset_.open_alone(file, name_.dataset);
  }

  /// Collective. A chunk is decoded whole by whoever needs part of it, and compact data comes with the
  /// metadata, so only contiguous data gains from MPI-IO.
  void share(const Communicator& comm, const fs::path& path) {
    if (comm.min(Index{matrix_.storage == Storage::contiguous}) == 1 && ParallelFile::suits(comm, path))
      comm.agree([&] { about(name(), [&] { dataset_.open_shared(comm, path, name_.dataset, false); }); });
  }

  [[nodiscard]] std::string name() const override { return name_.text(); }
  [[nodiscard]] Index collective_transfers() const override { return dataset_.collective_transfers(); }

  [[nodiscard]] Index cache_bytes() const override {
    return matrix_.storage == Storage::chunked ? reading_.cache_bytes : 0;
  }

  [[nodiscard]] Header header() const override {
    return {matrix_.rows, matrix_.cols, type_, Order::row_major,
            std::max(matrix_.element.bytes, size_of(type_))};
  }

  [[nodiscard]] const Extents& extents() const override { return matrix_.extents; }
  [[nodiscard]] const Origin& origin() const override { return origin_; }
  [[nodiscard]] bool integral() const override { return matrix_.element.integral; }

  void fold(Index rows, Index cols) override {
    if (std::exchange(folded_, true) && (rows != matrix_.rows || cols != matrix_.cols))
      throw bad_input("{}: its axes would mean one thing to one member, and another to the next", name());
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
    about_input(name(), [&] {
      dataset_.read(rows, cols, dense, access);
      convert(matrix_.element, type_, dense, rows.count * cols.count);
    });
  }

  void write(const Runs& /*rows*/, const Runs& /*cols*/, const std::byte* /*dense*/,
             Access /*access*/) override {
    throw failure("{}: an input cannot be written", name());
  }

 private:
  Reading reading_;
  MatrixName name_;
  Description matrix_;
  Origin origin_;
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
      FileVersion version{};
      InputSet set = open_together(typed, version);
      // If another job has put a new file in its place, the ranks may have opened different ones.
      if (comm_.max(Index{comm_.rank() == 0 && version_of(path_) != version}) == 0) return set;
    }
    throw Error(Status::bad_input, typed + ": another program keeps changing the file", true);
  }

 private:
  InputSet open_together(const std::string& typed, FileVersion& version) {
    InputSet set;
    // Rank 0 goes first, so that a bad file is opened once and not by every rank.
    on_first_rank(comm_, [&] {
      name_ = split_name(typed);
      path_ = fs::absolute(name_.file);
      version = version_of(path_);
      set = open_alone();
    });
    name_ = {comm_.broadcast(name_.file), comm_.broadcast(name_.dataset)};
    path_ = comm_.broadcast(path_);
    comm_.agree([&] {
      if (comm_.rank() != 0) set = open_alone();
    });
    std::string found = set.group ? "a group of" : "";
    for (const auto& [member, input] : set.members) {
      found += fmt::format("{}{} {}", set.group ? " " + member + " " : "", format_extents(input->extents()),
                           name(input->header().type));
    }
    const std::string expected = comm_.broadcast(found);
    comm_.agree([&] {
      if (found != expected)
        throw bad_input("{}: is {:.200} here, but {:.200} on rank 0", set.name, found, expected);
    });
    if (!set.group) dynamic_cast<Input&>(*set.members.at("")).share(comm_, path_);
    return set;
  }

  InputSet open_alone() {
    std::shared_ptr<OpenFile> file;
    InputSet set;
    std::vector<std::string> members{""};
    about_input(name_.text(), [&] {
      file = std::make_shared<OpenFile>(open_to_read(path_), reading_.cache_bytes);
      inspect_producer(file->get(), path_);
      if (name_.dataset.empty()) name_.dataset = only_matrix(file->get());
      set = {name_.text(), may_be_group_ && find_entry(file->get(), name_.dataset) == Entry::group};
      if (set.group) members = list_members(file->get(), name_.dataset);
    });
    for (const std::string& member : members) {
      set.members[member] =
          std::make_shared<Input>(file, MatrixName{name_.file, member_path(name_.dataset, member)}, reading_);
      comm_.pulse()->beat();
    }
    return set;
  }

  const Communicator& comm_;
  Reading reading_;
  bool may_be_group_;
  MatrixName name_;
  fs::path path_;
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
