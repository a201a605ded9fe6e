#pragma once

#include <gtest/gtest.h>
#include <hdf5.h>

#include <complex>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "core/error.hpp"
#include "io/input.hpp"
#include "io/output.hpp"

namespace gridgemm::detail {

/// Gives each test a folder that all ranks share. Test files are written with HDF5 itself, not with our code.
class FileTest : public testing::Test {
 protected:
  FileTest() {
    std::string pattern = std::filesystem::temp_directory_path() / "gridgemm-io-XXXXXX";
    if (comm.rank() == 0 && mkdtemp(pattern.data()) == nullptr) pattern.clear();
    folder = comm.broadcast(pattern);
  }
  void SetUp() override { ASSERT_FALSE(folder.empty()); }
  ~FileTest() override {
    once([&] { std::filesystem::remove_all(folder); });
  }

  [[nodiscard]] std::string path(const std::string& name) const { return folder / name; }

  /// Runs `work` on rank 0 while the others wait.
  void once(const std::function<void()>& work) const {
    comm.barrier();
    if (comm.rank() == 0) work();
    comm.barrier();
  }

  /// Makes a file anew. Whatever `fill` opens in it is closed with it.
  void make_file(const std::string& name, const std::function<void(hid_t)>& fill,
                 const std::string& header = "") const {
    once([&] {
      const hid_t creation = H5Pcreate(H5P_FILE_CREATE);
      H5Pset_userblock(creation, header.empty() ? 0 : 512);
      const hid_t file = H5Fcreate(path(name).c_str(), H5F_ACC_TRUNC, creation, closing_all());
      fill(file);
      EXPECT_GE(H5Fclose(file), 0);
      std::fstream(path(name)) << header;
    });
  }

  /// Looks into a copy of a file, since HDF5 refuses to open one file twice in different ways.
  void examine(const std::string& name, const std::function<void(hid_t)>& look) const {
    once([&] {
      std::filesystem::copy_file(path(name), path("examined"));
      const hid_t file = H5Fopen(path("examined").c_str(), H5F_ACC_RDONLY, closing_all());
      look(file);
      EXPECT_GE(H5Fclose(file), 0);
      std::filesystem::remove(path("examined"));
    });
  }

  static hid_t put(hid_t file, const char* name, const std::vector<hsize_t>& shape, hid_t type,
                   const void* values, hid_t creation = H5P_DEFAULT) {
    const hid_t space = H5Screate_simple(int(shape.size()), shape.data(), nullptr);
    const hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    if (values != nullptr) {
      EXPECT_GE(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), 0);
    }
    return dataset;
  }

  /// [1 2 3; 4 5 6].
  static hid_t put_small(hid_t file, const char* name, hid_t type = H5T_IEEE_F64LE,
                         hid_t creation = H5P_DEFAULT) {
    const hid_t dataset = put(file, name, {2, 3}, type, nullptr, creation);
    EXPECT_GE(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, small.data()), 0);
    return dataset;
  }

  static hid_t add_group(hid_t file, const char* name) {
    return H5Gcreate2(file, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  }

  static void mark(hid_t object, const char* attribute) {
    EXPECT_GE(H5Acreate2(object, attribute, H5T_NATIVE_INT, H5Screate(H5S_SCALAR), H5P_DEFAULT, H5P_DEFAULT),
              0);
  }

  static hid_t pair_of(hid_t part, const char* first, const char* second) {
    const hid_t pair = H5Tcreate(H5T_COMPOUND, 2 * H5Tget_size(part));
    H5Tinsert(pair, first, 0, part);
    H5Tinsert(pair, second, H5Tget_size(part), part);
    return pair;
  }

  /// The selection's elements, from a buffer of exactly the promised size.
  template <class T = double>
  static std::vector<T> read(Store& store, const Runs& rows, const Runs& cols,
                             Access access = Access::collective) {
    const Index count = rows.count * cols.count;
    std::vector<T> values(ceil_div(count * store.header().room, sizeof(T)), T(-1));
    store.read(rows, cols, reinterpret_cast<std::byte*>(values.data()), access);
    values.resize(count);
    return values;
  }

  template <class T = double>
  static std::vector<T> read_all(Store& store) {
    return read<T>(store, Runs::range(0, store.header().rows), Runs::range(0, store.header().cols));
  }

  [[nodiscard]] std::shared_ptr<InputMatrix> open(const std::string& name) const {
    return InputMatrix::open(comm, path(name));
  }

  /// The message of the error that `call` must throw on all ranks, with nothing printed.
  static std::string expect_error(const std::function<void()>& call, const std::string& words,
                                  Status status = Status::bad_input) {
    std::string message;
    testing::internal::CaptureStderr();
    try {
      call();
    } catch (const Error& error) {
      message = error.what();
      EXPECT_EQ(error.status(), status) << message;
      EXPECT_TRUE(error.on_all_ranks()) << message;
    }
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, message);
    return message;
  }

  void expect_files(const std::set<std::string>& expected) const {
    once([&] {
      std::set<std::string> names;
      for (const auto& entry : std::filesystem::directory_iterator(folder))
        names.insert(entry.path().filename());
      EXPECT_EQ(names, expected);
    });
  }

  static inline const std::vector<double> small{1, 2, 3, 4, 5, 6};
  Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
  std::filesystem::path folder;

 private:
  static hid_t closing_all() {
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
    return access;
  }
};

}  // namespace gridgemm::detail
