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
  Input(const Communicator& comm, const std::string& typed, Index cache_bytes)
      : comm_(comm), cache_bytes_(cache_bytes) {
    // Rank 0 goes first, so that a bad file is opened once and not by every rank.
    on_first_rank(comm, [&] {
      name_ = split_name(typed);
      path_ = fs::absolute(name_.file);
      version_ = version_of(path_);
      open_alone();
    });
    name_ = {comm.broadcast(name_.file), comm.broadcast(name_.dataset)};
    path_ = comm.broadcast(path_);
    comm.agree([&] {
      if (comm.rank() != 0) open_alone();
    });
    const std::string found =
        fmt::format("{}x{} {}", matrix_.rows, matrix_.cols, gridgemm::detail::name(type_));
    const std::string expected = comm.broadcast(found);
    comm.agree([&] {
      if (found != expected) throw bad_input("{}: is {} here, but {} on rank 0", name(), found, expected);
    });
    // A chunk is decoded whole by whoever needs part of it, and compact data comes with the metadata, so only
    // contiguous data gains from MPI-IO.
    if (comm.min(Index{matrix_.storage == Storage::contiguous}) == 1 && ParallelFile::suits(comm, path_)) {
      comm.agree([&] { about(name(), [&] { dataset_.open_shared(comm, path_, name_.dataset, false); }); });
    }
  }

  /// Whether another job put a new file in its place, so that the ranks may have opened different ones.
  [[nodiscard]] bool replaced_while_opening() const {
    return comm_.max(Index{comm_.rank() == 0 && version_of(path_) != version_}) == 1;
  }

  [[nodiscard]] std::string name() const override { return name_.text(); }
  [[nodiscard]] Index collective_transfers() const override { return dataset_.collective_transfers(); }

  [[nodiscard]] Index cache_bytes() const override {
    return matrix_.storage == Storage::chunked ? cache_bytes_ : 0;
  }

  [[nodiscard]] Header header() const override {
    return {matrix_.rows, matrix_.cols, type_, Order::row_major,
            std::max(matrix_.element.bytes, size_of(type_))};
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
  void open_alone() {
    Id file;
    about_input(name(), [&] {
      file = open_to_read(path_);
      inspect_producer(file.get(), path_);
      if (name_.dataset.empty()) name_.dataset = only_matrix(file.get());
    });
    about_input(name(), [&] {
      matrix_ = inspect(file.get(), name_.dataset);
      type_ = matrix_.element.natural;
      dataset_.open_alone(std::move(file), name_.dataset, cache_bytes_);
    });
  }

  const Communicator& comm_;
  Index cache_bytes_;
  MatrixName name_;
  fs::path path_;
  FileVersion version_;
  Description matrix_;
  Type type_ = Type::f64;
  Dataset dataset_{matrix_};
};

}  // namespace
}  // namespace io

std::shared_ptr<InputMatrix> InputMatrix::open(const Communicator& comm, const std::string& name,
                                               Index cache_bytes) {
  constexpr int attempts = 5;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    io::ParallelFile::close_abandoned(comm);
    auto input = std::make_shared<io::Input>(comm, name, cache_bytes);
    if (!input->replaced_while_opening()) return input;
  }
  throw Error(Status::bad_input, name + ": another program keeps changing the file", true);
}

}  // namespace gridgemm::detail
