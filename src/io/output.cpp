#include <deque>

#include "io/commit/result_file.hpp"
#include "io/dataset/dataset.hpp"
#include "io/first_rank.hpp"
#include "io/formats/foreign_target.hpp"
#include "io/formats/sliced_name.hpp"
#include "io/npy/npy_output.hpp"

namespace gridgemm::detail {
namespace io {
namespace {

/// The values of a dataset in a ResultFile.
template <class Base>
class Written : public Base {
 public:
  [[nodiscard]] Store::Header header() const override {
    return {matrix_.rows, matrix_.cols, matrix_.element.natural, Order::row_major, matrix_.element.bytes};
  }

  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access access) override {
    about(name_.text(), [&] { dataset_.read(rows, cols, dense, access); });
  }

  void write(const Runs& rows, const Runs& cols, const std::byte* dense, Access access) override {
    about(name_.text(), [&] {
      dataset_.write(rows, cols, dense, access);
      owner_->note_written(rows.count * cols.count * matrix_.element.bytes);
    });
  }

 protected:
  void describe(ResultFile& file, const NewDataset& dataset) {
    owner_ = &file;
    name_ = {file.name().file, file.contents().path_of(dataset)};
    matrix_ = {dataset.folding, {file.contents().type_of(dataset), size_of(dataset.type), dataset.type}};
  }

  [[nodiscard]] const MatrixName& full_name() const { return name_; }
  [[nodiscard]] Dataset& dataset() { return dataset_; }
  [[nodiscard]] const Dataset& dataset() const { return dataset_; }

 private:
  ResultFile* owner_ = nullptr;
  MatrixName name_;
  Description matrix_;
  Dataset dataset_{matrix_};
};

class Output final : public Written<OutputMatrix> {
 public:
  Output(const Communicator& comm, const std::string& typed, const NewDataset& wanted, const Writing& writing,
         const std::optional<Resumable>& resumable)
      : comm_(comm), file_(comm, typed, {&wanted, 1}, false, writing, resumable) {
    file_.on_each_rank([&] { describe(file_, wanted); });
    open();
  }
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  // A network file system keeps a file that is removed while it is open, and so its folder.
  ~Output() override { dataset().abandon(); }

  [[nodiscard]] std::string name() const override { return full_name().text(); }
  [[nodiscard]] Index collective_transfers() const override { return dataset().collective_transfers(); }

  void start_sync() override { file_.start_sync(); }
  void finish_sync() override { file_.finish_sync(); }
  void discard() noexcept override { file_.discard(); }

  // Closing and opening makes writes visible as H5Fflush does, but does not wait for a local disk.
  void flush() override {
    if (comm_.size() == 1) return;
    close();
    open();
  }

  void commit(const Attributes& provenance) override {
    close();
    file_.commit(provenance);
  }

 private:
  void open() {
    file_.on_each_rank([&] {
      if (ParallelFile::suits(comm_, file_.path())) {
        dataset().open_shared(comm_, file_.path(), full_name().dataset, true);
      } else {
        dataset().open_alone(std::make_shared<OpenFile>(open_to_write(file_.path())), full_name().dataset);
      }
    });
  }

  void close() {
    file_.require_own_folder();
    file_.on_each_rank([&] { dataset().close(); });
  }

  const Communicator& comm_;
  ResultFile file_;
};

class Group final : public OutputGroup, public std::enable_shared_from_this<Group> {
 public:
  Group(const Communicator& comm, const std::string& typed, std::span<const NewDataset> datasets,
        const Writing& writing)
      : comm_(comm), file_(comm, typed, datasets, true, writing) {
    file_.on_each_rank([&] {
      for (const NewDataset& dataset : datasets) members_.emplace_back(*this, dataset);
    });
    open();
  }

  [[nodiscard]] std::shared_ptr<Store> member(Index number) override {
    return {shared_from_this(), &members_.at(number)};
  }

  void discard() noexcept override { file_.discard(); }

  void commit(const Attributes& provenance) override {
    close();
    file_.commit(provenance);
  }

 private:
  class Member final : public Written<Store> {
   public:
    Member(Group& group, const NewDataset& wanted) : group_(group) {
      describe(group.file_, wanted);
      dataset().open_alone(group.open_, full_name().dataset);
    }

    void flush() override {
      if (group_.comm_.size() == 1) return;
      group_.close();
      group_.open();
    }

   private:
    Group& group_;
  };

  void open() {
    const fs::path& path = file_.path();
    file_.on_each_rank([&] {
      if (ParallelFile::suits(comm_, path)) {
        in_step(comm_, path, [&] { *open_ = OpenFile(ParallelFile::open(comm_, path, true)); });
      } else {
        *open_ = OpenFile(open_to_write(path));
      }
    });
  }

  void close() {
    file_.on_each_rank([&] { in_step(comm_, file_.path(), [&] { open_->close(); }); });
  }

  const Communicator& comm_;
  ResultFile file_;
  std::shared_ptr<OpenFile> open_ = std::make_shared<OpenFile>(Id());
  std::deque<Member> members_;
};

}  // namespace
}  // namespace io

Convention Convention::of_output(const Communicator& comm, const std::string& name, bool column_major) {
  bool matlab = false;
  io::on_first_rank(comm, [&] {
    io::refuse_sliced_output(name);
    const io::MatrixName parts = io::output_name(name);
    io::about(parts.text(), [&] { matlab = !io::is_for_npy(parts.file) && io::is_for_matlab(parts.file); });
  });
  matlab = comm.max(Index{matlab}) == 1;
  return {matlab || column_major ? Order::column_major : Order::row_major, matlab};
}

std::shared_ptr<OutputMatrix> OutputMatrix::create(const Communicator& comm, const std::string& name,
                                                   const Folding& folding, Type type, const Writing& writing,
                                                   const std::optional<Resumable>& resumable) {
  bool npy = false;
  io::on_first_rank(comm, [&] { npy = io::is_for_npy(io::output_name(name).file); });
  const NewDataset wanted{"", folding, type};
  if (comm.max(Index{npy}) == 1) return io::create_npy_output(comm, name, wanted, writing, resumable);
  return std::make_shared<io::Output>(comm, name, wanted, writing, resumable);
}

std::shared_ptr<OutputGroup> OutputGroup::create(const Communicator& comm, const std::string& name,
                                                 std::span<const NewDataset> members,
                                                 const Writing& writing) {
  return std::make_shared<io::Group>(comm, name, members, writing);
}

}  // namespace gridgemm::detail
