// Vectors, stacks and groups as matrices, and how a job refuses those that do not fit.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "gridgemm/gridgemm.hpp"
#include "tests/mpi/io/fixture.hpp"

namespace gridgemm::detail {
namespace {

class Stacks : public FileTest {
 protected:
  static std::vector<double> counting(Index count) {
    std::vector<double> values(count);
    std::iota(values.begin(), values.end(), 1);
    return values;
  }

  static hid_t put_counting(hid_t file, const std::string& name, const Extents& extents,
                            hid_t creation = H5P_DEFAULT) {
    const Folding all = Folding::of(extents);
    return put(file, name.c_str(), {extents.begin(), extents.end()}, H5T_NATIVE_DOUBLE,
               counting(all.rows * all.cols + 1).data(), creation);
  }

  /// This rank's tiles of an axis.
  [[nodiscard]] Runs mine(Index extent, Index tile) const {
    return Runs{comm.rank() * tile, extent, tile, tile, (comm.size() - 1) * tile}.within(0, extent);
  }

  static std::vector<double> values_at(const Folding& folding, const Runs& rows, const Runs& cols) {
    std::vector<double> values;
    for (Index i = 0; i < rows.count; ++i) {
      for (Index j = 0; j < cols.count; ++j) values.push_back(double(rows[i] * folding.cols + cols[j] + 1));
    }
    return values;
  }

  void write_mine(Store& store, const Folding& folding, Index tile) const {
    const Runs rows = mine(folding.rows, tile);
    const Runs cols = Runs::range(0, folding.cols);
    store.write(rows, cols, reinterpret_cast<const std::byte*>(values_at(folding, rows, cols).data()),
                Access::collective);
  }

  void expect_counting(const std::string& name, const Extents& extents) const {
    examine("out.h5", [&](hid_t file) {
      const hid_t dataset = H5Dopen2(file, name.c_str(), H5P_DEFAULT);
      const hid_t space = H5Dget_space(dataset);
      std::vector<hsize_t> found(H5Sget_simple_extent_ndims(space));
      H5Sget_simple_extent_dims(space, found.data(), nullptr);
      EXPECT_EQ(Extents(found.begin(), found.end()), extents);
      std::vector<double> values(H5Sget_simple_extent_npoints(space));
      H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
      EXPECT_EQ(values, counting(std::ssize(values))) << name;
    });
  }

  const std::vector<Folding> foldings{Folding::of({9, 5, 7}), Folding::of({9, 1, 7}), Folding::of({9, 5, 1}),
                                      Folding::of({1, 5, 7}), Folding::of({23}),      Folding::of({}),
                                      Folding::of({0, 5, 7}), {{9, 5, 1}, 9, 5},      {{9, 5}, 45, 1},
                                      {{23}, 23, 1},          {{23, 1}, 1, 23}};
};

TEST_F(Stacks, RunsOfRowsMayStraddlePages) {
  for (const Folding& folding : foldings) {
    const std::string file = fmt::format("{}.h5", &folding - foldings.data());
    const bool chunks = !folding.extents.empty() && folding.rows > 0;
    make_file(file, [&](hid_t made) {
      put_counting(made, "plain", folding.extents);
      const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
      H5Pset_layout(creation, H5D_COMPACT);
      put_counting(made, "compact", folding.extents, creation);
      std::vector<hsize_t> chunk;
      for (const Index extent : folding.extents) chunk.push_back(ceil_div(extent, 3));
      if (chunks) H5Pset_chunk(creation, int(chunk.size()), chunk.data());
      put_counting(made, "chunked", folding.extents, creation);
    });
    for (const char* dataset : {":plain", ":compact", ":chunked"}) {
      const auto input = open(file + dataset);
      EXPECT_EQ(input->extents(), folding.extents);
      input->fold(folding.rows, folding.cols);
      for (const Index tile : {1, 2, 5, 7, 16, 100}) {
        const Runs rows = Runs{comm.rank(), folding.rows, tile, tile, 4}.within(0, folding.rows);
        const Runs cols = Runs{0, folding.cols, tile, tile, 1}.within(0, folding.cols);
        EXPECT_EQ(read(*input, rows, cols), values_at(folding, rows, cols)) << file << dataset << tile;
      }
    }
  }
}

TEST_F(Stacks, OutputsHaveNoAxisToThree) {
  for (const Folding& folding : foldings) {
    const auto output = OutputMatrix::create(comm, path("out.h5"), folding, Type::f64, {true});
    write_mine(*output, folding, 7);
    output->commit({});
    expect_counting("C", folding.extents);
    EXPECT_EQ(open("out.h5")->extents(), folding.extents);
  }
}

TEST_F(Stacks, MembersOfAGroupAreWrittenAndReadInTurn) {
  std::vector<NewDataset> members;
  for (const Folding& folding : foldings) members.push_back({std::to_string(members.size()), folding});
  const auto group = OutputGroup::create(comm, path("out.h5:a/g"), members, {false});
  for (Index i = 0; i < std::ssize(members); ++i) write_mine(*group->member(i), foldings[i], 2);
  group->member(0)->flush();
  EXPECT_EQ(read_all(*group->member(4)), counting(23));
  group->commit({});

  const InputSet set = InputSet::open(comm, path("out.h5:a/g"));
  EXPECT_EQ(set.members.size(), members.size());
  for (const auto& [name, folding, type] : members) {
    expect_counting("a/g/" + name, folding.extents);
    EXPECT_EQ(read_all(*set.members.at(name)), counting(folding.rows * folding.cols));
  }
}

TEST_F(Stacks, OnlyAGroupOfDatasetsIsReplaced) {
  make_file("out.h5", [&](hid_t file) {
    put_small(add_group(file, "flat"), "old");
    put_small(add_group(add_group(file, "deep"), "below"), "A");
  });
  const std::vector<NewDataset> members{{"new", Folding::of({0})}};
  const auto create = [&](const char* name, bool overwrite) {
    return OutputGroup::create(comm, path(name), members, {overwrite});
  };
  expect_error([&] { create("out.h5:flat", false); }, "`overwrite`");
  expect_error([&] { create("out.h5:deep", true); }, "holds below, which is not a dataset");
  expect_error([&] { create("out.h5:/", true); }, "root");
  create("out.h5:flat", true)->commit({});
  const InputSet flat = InputSet::open(comm, path("out.h5:flat"));
  EXPECT_EQ(flat.members.size(), 1);
  EXPECT_TRUE(flat.members.contains("new"));
  EXPECT_EQ(read_all(*open("out.h5:deep/below/A")), small);
}

TEST_F(Stacks, TheOnlyVectorOrStackNeedsNoName) {
  make_file("stack.h5", [&](hid_t file) { put_counting(file, "S", {4, 2, 3}); });
  const gridgemm::Context context(MPI_COMM_WORLD, {.backend = BackendKind::cpu});
  const gridgemm::Matrix folded = gridgemm::read(context, path("stack.h5"));
  EXPECT_EQ(std::pair(folded.rows(), folded.cols()), (std::pair<Index, Index>(8, 3)));
  make_file("two.h5", [&](hid_t file) {
    put_counting(file, "S", {4, 2, 3});
    put_counting(file, "v", {3});
  });
  expect_error([&] { EXPECT_EQ(open("two.h5"), nullptr); }, "/S (4x2x3), /v (a vector of 3); name one");
}

TEST_F(Stacks, MisfitsNameBothSides) {
  make_file("in.h5", [&](hid_t file) {
    for (const Extents& extents :
         std::vector<Extents>{{4, 2, 3}, {5, 3, 6}, {4, 3, 6}, {4, 3}, {5, 3}, {3, 6}, {2, 3}, {2}, {3}, {6}})
      put_counting(file, fmt::format("{}", fmt::join(extents, "x")), extents);
    put_counting(file, "scalar", {});
    put(file, "nan", {2}, H5T_NATIVE_DOUBLE, std::vector<double>{1, NAN}.data());
    for (const char* group : {"g", "h", "odd"}) add_group(file, group);
    for (const char* member : {"g/both", "g/left", "h/both", "h/right", "odd/both"}) put_small(file, member);
    add_group(file, "odd/left");
  });
  const gridgemm::Context context(MPI_COMM_WORLD, {.backend = BackendKind::cpu});
  const auto named = [&](FileProduct job) {
    for (std::string* name : {&job.a, &job.b, &job.c, &job.inner, &job.rows, &job.result}) {
      if (!name->empty()) *name = path("in.h5:" + *name);
    }
    return job;
  };
  const auto refused = [&](FileProduct job, const std::vector<std::string>& words) {
    job.result = "C";
    const std::string message = expect_error([&] { gridgemm::gemm(context, named(job)); }, "");
    for (const std::string& word : words) EXPECT_PRED_FORMAT2(testing::IsSubstring, word, message);
  };
  refused({.a = "4x2x3", .b = "5x3x6"}, {"is 4x2x3", "is 5x3x6", "pages"});
  refused({.a = "4x2x3", .b = "4x3"}, {"is 4x2x3", "is 4x3", "(4, 3, 1)"});
  refused({.a = "4x2x3", .b = "3", .op_a = Op::t}, {"(4x3x2 after op t)", "a vector of 3"});
  refused({.a = "scalar", .b = "3"}, {"is a scalar"});
  refused({.a = "2x3"}, {"only with `inner`"});
  refused({.a = "2x3", .inner = "2"}, {"a vector of 2", "is 2x3", "`inner`"});
  refused({.a = "2x3", .b = "4x3x6", .inner = "5x3"}, {"is 4x3x6", "is 5x3", "pages"});
  refused({.a = "2x3", .b = "3x6", .c = "6", .beta = 1}, {"a vector of 6", "the product is 2x6"});
  refused({.a = "2x3", .b = "3x6", .rows = "3"}, {"a vector of 3", "is 2x3", "`rows`"});
  refused({.a = "3", .b = "3x6", .rows = "3"}, {"no rows to choose"});
  refused({.a = "2x3", .b = "3x6", .rows = "nan"}, {"entry 1 is NaN"});
  refused({.a = "4x2x3", .b = "4x3x6", .checkpoint = 1}, {"`checkpoint`"});
  refused({.a = "g", .b = "h"}, {"/g lacks right", "/h lacks left"});
  refused({.a = "g", .b = "3", .rows = "h"}, {"/g lacks right", "/h lacks left"});
  refused({.a = "g", .b = "2"}, {"/g/both is 2x3", "a vector of 2"});
  refused({.a = "g", .b = "odd"}, {"/odd/left: is a group"});

  const auto unverified = [&](const FileProduct& job, const std::string& words) {
    expect_error([&] { EXPECT_FALSE(gridgemm::verify(context, named(job)).verdict); }, words);
  };
  unverified({.a = "4x2x3", .b = "3", .result = "4x3"}, "is 4x3, but the product is 4x2");
  unverified({.a = "g", .b = "3", .result = "2"}, "is a dataset, but the product is a group");
  expect_files({"in.h5"});
}

}  // namespace
}  // namespace gridgemm::detail
