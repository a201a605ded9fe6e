// Block-cyclic selections, through each of the routes that a transfer can take.

#include <array>

#include "tests/mpi/io/fixture.hpp"

namespace gridgemm::detail {
namespace {

constexpr Index rows = 67;
constexpr Index cols = 4300;

/// One of `parts` shares of an axis whose first tile is short.
Runs share(Index extent, Index tile, int part, int parts) {
  const Index shift = tile / 3;
  return Runs{part * tile, extent + tile, tile, tile, (parts - 1) * tile}
      .within(shift, extent + shift)
      .shifted(-shift);
}

std::vector<double> values_at(const Runs& some_rows, const Runs& some_cols) {
  std::vector<double> values;
  for (Index i = 0; i < some_rows.count; ++i) {
    for (Index j = 0; j < some_cols.count; ++j)
      values.push_back(double(some_rows[i] * cols + some_cols[j] + 1));
  }
  return values;
}

class Transfer : public FileTest {
 protected:
  [[nodiscard]] int grid_rows() const { return comm.size() % 2 == 0 ? 2 : 1; }
  [[nodiscard]] Runs my_rows(Index tile) const {
    return share(rows, tile, comm.rank() % grid_rows(), grid_rows());
  }
  [[nodiscard]] Runs my_cols(Index tile) const {
    return share(cols, tile, comm.rank() / grid_rows(), comm.size() / grid_rows());
  }

  [[nodiscard]] std::shared_ptr<OutputMatrix> create(const std::string& name) const {
    return OutputMatrix::create(comm, path(name), Folding::of({rows, cols}), Type::f64, {true});
  }

  static void write(Store& store, const Runs& some_rows, const Runs& some_cols, Access access) {
    store.write(some_rows, some_cols,
                reinterpret_cast<const std::byte*>(values_at(some_rows, some_cols).data()), access);
  }

  void expect_whole(const std::string& name) const {
    examine(name, [&](hid_t file) {
      std::vector<double> values(rows * cols);
      H5Dread(H5Dopen2(file, "C", H5P_DEFAULT), H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT,
              values.data());
      EXPECT_EQ(values, whole);
    });
  }

  void make_inputs() const {
    const auto fill = [&](hid_t file) {
      put(file, "plain", {rows, cols}, H5T_NATIVE_DOUBLE, whole.data());
      const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
      H5Pset_chunk(creation, 2, std::array<hsize_t, 2>{13, 150}.data());
      put(file, "chunked", {rows, cols}, H5T_NATIVE_DOUBLE, whole.data(), creation);
      H5Pset_shuffle(creation);
      H5Pset_deflate(creation, 1);
      put(file, "deflated", {rows, cols}, H5T_NATIVE_DOUBLE, whole.data(), creation);
      const hid_t swapped = put(file, "swapped", {rows, cols}, H5T_STD_I32BE, nullptr);
      H5Dwrite(swapped, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, whole.data());
    };
    make_file("in.h5", fill, "a user block moves every address");
  }

  const std::vector<double> whole = values_at(Runs::range(0, rows), Runs::range(0, cols));
};

// With the two largest tiles, some ranks own nothing.
constexpr std::array tiles{1, 5, 20, 64, 600, 7000};

TEST_F(Transfer, ReadsEachRanksShare) {
  make_inputs();
  for (const std::string dataset : {"plain", "chunked", "deflated", "swapped"}) {
    const auto input = open("in.h5:" + dataset);
    for (const Index tile : tiles) {
      for (const Access access : {Access::collective, Access::independent}) {
        EXPECT_EQ(read(*input, my_rows(tile), my_cols(tile), access), values_at(my_rows(tile), my_cols(tile)))
            << dataset << ", tile " << tile;
      }
    }
  }
}

TEST_F(Transfer, ReadsOverlappingSelectionsOfDifferentKinds) {
  make_inputs();
  const Runs some_rows = share(rows, 3, 0, 2);
  const std::array kinds{share(cols, 40, 0, 30), share(cols, 2, 1, 3), share(cols, 700, 0, 3), Runs{}};
  const Runs some_cols = kinds.at(comm.rank() % kinds.size());
  const auto input = open("in.h5:plain");
  EXPECT_EQ(read(*input, some_rows, some_cols), values_at(some_rows, some_cols));
  EXPECT_EQ(input->collective_transfers(), comm.size() > 1 ? 1 : 0);
}

TEST_F(Transfer, ReadsChunkedRowsWiderThanABand) {
  constexpr Index wide = 300000;
  make_file("in.h5", [&](hid_t file) {
    const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 2, std::array<hsize_t, 2>{1, 50000}.data());
    put(file, "A", {1, wide}, H5T_NATIVE_DOUBLE, values_at(Runs::range(0, 1), Runs::range(0, wide)).data(),
        creation);
  });
  const Runs some_cols = share(wide, 1000, comm.rank() % 2, 2);
  EXPECT_EQ(read(*open("in.h5"), Runs::range(0, 1), some_cols), values_at(Runs::range(0, 1), some_cols));
}

TEST_F(Transfer, WritesEachRanksShare) {
  for (const Index tile : tiles) {
    SCOPED_TRACE(tile);
    const auto output = create("out.h5");
    write(*output, my_rows(tile).slice(0, 9), my_cols(tile), Access::collective);
    write(*output, my_rows(tile).slice(9, rows), my_cols(tile), Access::collective);
    output->flush();
    EXPECT_EQ(read_all(*output), whole);
    output->commit({});
    expect_whole("out.h5");
  }
}

TEST_F(Transfer, RanksMakeDifferentNumbersOfIndependentWrites) {
  for (const std::string name : {"out.h5", "MPI-IO:is not used.h5"}) {
    const auto output = create(name);
    const Index piece = 3 + 4 * comm.rank();
    for (Index i = 0; i < my_rows(20).count; i += piece) {
      write(*output, my_rows(20).slice(i, piece), my_cols(20), Access::independent);
    }
    output->commit({});
    expect_whole(name);
  }
}

TEST_F(Transfer, ShortStretchesGoThroughCollectiveMpiIoEvenWhenConverted) {
  const Index expected = comm.size() > 1 ? 1 : 0;
  const Runs block = Runs::range(40 * Index{comm.rank()}, 40);
  make_inputs();
  const auto input = open("in.h5:swapped");
  EXPECT_EQ(read(*input, my_rows(40), block), values_at(my_rows(40), block));
  EXPECT_EQ(input->collective_transfers(), expected);

  const auto output = create("out.h5");
  write(*output, my_rows(40), block, Access::collective);
  EXPECT_EQ(output->collective_transfers(), expected);
}

TEST_F(Transfer, ABadSelectionFailsOnItsRankAlone) {
  const auto output = create("out.h5");
  for (const Index tile : {1, 64}) {
    if (comm.rank() == 0) {
      EXPECT_THROW(write(*output, Runs::range(rows, 1), my_cols(tile), Access::collective), Error);
      EXPECT_THROW(read(*output, Runs::range(rows, 1), Runs::range(0, tile)), Error);
    } else {
      write(*output, my_rows(tile), my_cols(tile), Access::collective);
      EXPECT_EQ(read(*output, my_rows(tile), my_cols(tile)), values_at(my_rows(tile), my_cols(tile)));
    }
  }
}

TEST_F(Transfer, EmptyMatricesMakeTheRoundTrip) {
  const auto output = OutputMatrix::create(comm, path("out.h5"), Folding::of({0, 4}), Type::f64, {false});
  output->write({}, Runs::range(0, 4), nullptr, Access::collective);
  output->commit({});
  const auto input = open("out.h5");
  EXPECT_EQ(input->header().cols, 4);
  EXPECT_TRUE(read_all(*input).empty());
}

TEST_F(Transfer, DestructorsDoNotWaitForOtherRanks) {
  make_inputs();
  auto input = open("in.h5:plain");
  auto output = create("out.h5");
  write(*output, my_rows(20), my_cols(20), Access::collective);
  once([&] {
    input.reset();
    output.reset();
  });
  expect_files({"in.h5"});
}

TEST_F(Transfer, AbandonedFilesDoNotPileUp) {
  make_inputs();
  const auto open_files = [&] {
    const auto input = open("in.h5:plain");
    return H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE);
  };
  const ssize_t before = open_files();
  for (int i = 0; i < 3; ++i) EXPECT_NE(create("out.h5"), nullptr);
  EXPECT_EQ(open_files(), before);
}

}  // namespace
}  // namespace gridgemm::detail
