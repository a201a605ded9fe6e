#include "io/compression/decoding.hpp"
#include "tests/mpi/label.hpp"

#include <numeric>

#include "files/compressed.hpp"
#include "tests/mpi/io/fixture.hpp"
#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

const GpuLabel decoding_label{"DecodingTest"};

class DecodingTest : public FileTest {
 protected:
  /// 0, 1, 2, ... as a vector, a matrix or a stack, in chunks of any shape.
  std::shared_ptr<InputMatrix> any_input(const std::string& name) {
    const Index axes = random.between(1, 3);
    std::vector<hsize_t> shape;
    std::vector<hsize_t> chunk;
    Index elements = 1;
    for (Index axis = 0; axis < axes; ++axis) {
      const Index extent = std::max<Index>(random.extent(axes == 1 ? 20000 : axes == 2 ? 250 : 45), 1);
      shape.push_back(extent);
      chunk.push_back(random.pick({extent, random.between(1, extent), std::min<Index>(extent, 7)}));
      elements *= extent;
    }
    std::vector<std::int32_t> values(elements);
    std::iota(values.begin(), values.end(), 0);
    make_file(name, [&](hid_t file) {
      const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
      H5Pset_chunk(creation, int(axes), chunk.data());
      H5Pset_shuffle(creation);
      put(file, "X", shape, H5T_NATIVE_INT32, values.data(), creation);
    });
    auto input = InputMatrix::open(comm, path(name), {.cache_bytes = random.pick<Index>({0, 200 * KiB})});
    if (axes == 1 && random.coin()) input->fold(elements, 1);
    input->read_as(random.pick({Type::f64, Type::c128}));
    return input;
  }

  Distribution any_layout(Index rows, Index cols) {
    const int workers = test_team().size();
    const auto down = int(random.between(1, workers));
    return Distribution::row_by_row(Axis::cyclic(rows, random.between(1, 40), down),
                                    Axis::cyclic(cols, random.between(1, 40), workers / down));
  }

  void expect_counting(const std::shared_ptr<InputMatrix>& input) {
    const Store::Header header = input->header();
    const bool turned = random.coin();
    const Matrix stored = Matrix::in_store(input, any_layout(header.rows, header.cols));
    const Matrix from = turned ? stored.transposed() : stored;
    const Residence residence = random.pick({Residence::device, Residence::host});
    const Matrix to = Matrix::allocate(test_team(), {from.layout(), residence, random.order()}, header.type);
    read_input(test_team(), from, to);
    const Dense expected(header.rows, header.cols,
                         [&](Index i, Index j) { return double(i * header.cols + j); });
    ASSERT_TRUE(gather(turned ? to.transposed() : to) == expected);
  }

  Random random{8};
};

TEST_F(DecodingTest, AnyChunksReachAnyLayoutAtOnceOrThroughASpool) {
  test_team().release();
  test_team().reserve(smallest_chunk);
  for (int trial = 0; trial < 25; ++trial) {
    SCOPED_TRACE(trial);
    const std::array inputs{any_input("a.h5"), any_input("b.h5")};
    for (const auto& input : inputs) expect_counting(input);
    auto cache = io::cache(comm, {inputs[0].get(), inputs[1].get()}, path("out.h5"), 0, {});
    for (const auto& input : inputs) {
      EXPECT_FALSE(io::decodes(*input));
      expect_counting(input);
    }
    cache = nullptr;
    EXPECT_TRUE(io::decodes(*inputs[0]));
    expect_files({"a.h5", "b.h5"});
  }
}

TEST_F(DecodingTest, DoesWithoutASpoolThatHasNoPlaceOrNoRoom) {
  const auto input = any_input("a.h5");
  EXPECT_EQ(io::cache(comm, {input.get()}, path("missing/out.h5"), 0, {}), nullptr);
  EXPECT_EQ(io::cache(comm, {input.get()}, path("out.h5"), Index{1} << 60, {}), nullptr);
  EXPECT_TRUE(io::decodes(*input));
  expect_files({"a.h5"});
}

}  // namespace
}  // namespace gridgemm::detail
