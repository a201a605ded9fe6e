#include "io/npy/npy_output.hpp"

#include "io/commit/result_file.hpp"
#include "io/npy/npy_result.hpp"
#include "io/npy/npy_values.hpp"

namespace gridgemm::detail::io {
namespace {

class NpyOutput final : public OutputMatrix {
 public:
  NpyOutput(const Communicator& comm, const std::string& typed, const NewDataset& array,
            const Writing& writing, const std::optional<Resumable>& resumable)
      : comm_(comm),
        array_(array),
        file_(comm, typed, {&array, 1}, false, writing, resumable),
        values_(comm, file_.path(), std::ssize(npy_header_of(file_.contents())), array) {
    open();
  }

  [[nodiscard]] std::string name() const override { return file_.name().text(); }
  [[nodiscard]] Index collective_transfers() const override { return 0; }

  [[nodiscard]] Header header() const override {
    return {array_.folding.rows, array_.folding.cols, array_.type, Order::row_major, size_of(array_.type)};
  }

  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access /*unused*/) override {
    about(name(), [&] { values_.read(rows, cols, dense); });
  }

  void write(const Runs& rows, const Runs& cols, const std::byte* dense, Access /*unused*/) override {
    about(name(), [&] {
      values_.write(rows, cols, dense);
      file_.note_written(rows.count * cols.count * size_of(array_.type));
    });
  }

  void flush() override {
    if (comm_.size() == 1) return;
    close();
    open();
  }

  void start_sync() override { file_.start_sync(); }
  void finish_sync() override { file_.finish_sync(); }
  void discard() noexcept override { file_.discard(); }

  void commit(const Attributes& provenance) override {
    close();
    file_.commit(provenance);
  }

 private:
  void open() {
    file_.on_each_rank([&] { values_.open(); });
  }

  void close() {
    file_.require_own_folder();
    file_.on_each_rank([&] { values_.close(); });
  }

  const Communicator& comm_;
  NewDataset array_;
  ResultFile file_;
  NpyValues values_;  ///< it closes first, as a network file system keeps an open file, and so its folder
};

}  // namespace

std::shared_ptr<OutputMatrix> create_npy_output(const Communicator& comm, const std::string& name,
                                                const NewDataset& array, const Writing& writing,
                                                const std::optional<OutputMatrix::Resumable>& resumable) {
  return std::make_shared<NpyOutput>(comm, name, array, writing, resumable);
}

}  // namespace gridgemm::detail::io
