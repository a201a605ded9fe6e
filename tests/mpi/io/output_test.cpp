// How a result gets into its file, and what happens to whatever was there.

#include <sys/resource.h>

#include <csignal>
#include <random>

#include "tests/mpi/io/fixture.hpp"

namespace gridgemm::detail {
namespace {

namespace fs = std::filesystem;

class Output : public FileTest {
 protected:
  /// The 1x1 matrix [value], not yet committed.
  [[nodiscard]] std::shared_ptr<OutputMatrix> start(const Communicator& ranks, const std::string& name,
                                                    double value, bool overwrite = false) const {
    auto output = OutputMatrix::create(ranks, path(name), Folding::of({1, 1}), Type::f64,
                                       {overwrite, false, Convention::of_output(ranks, path(name), false)});
    const Runs mine = Runs::range(0, ranks.rank() == ranks.size() - 1 ? 1 : 0);
    output->write(mine, mine, reinterpret_cast<const std::byte*>(&value), Access::collective);
    return output;
  }

  void save(const std::string& name, double value, bool overwrite = false) const {
    start(comm, name, value, overwrite)->commit({});
  }

  void expect_value(const std::string& name, double value) const {
    EXPECT_EQ(read_all(*open(name)), std::vector{value}) << name;
  }

  [[nodiscard]] std::string contents(const std::string& name) const {
    std::ifstream file(path(name));
    return {std::istreambuf_iterator<char>(file), {}};
  }
};

TEST_F(Output, HasH5pysComplexTypeAndItsProvenance) {
  const auto output =
      OutputMatrix::create(comm, path("out.h5:a/b/Z"), Folding::of({1, 3}), Type::c128, {false});
  output->write(Runs::range(0, comm.rank() == 0 ? 1 : 0), Runs::range(0, 3),
                reinterpret_cast<const std::byte*>(small.data()), Access::collective);
  once([&] { EXPECT_FALSE(fs::exists(path("out.h5"))); });
  output->commit({{"a", fmt::format("é {}", comm.rank())}});
  EXPECT_EQ(output->name(), path("out.h5:/a/b/Z"));
  expect_files({"out.h5"});

  examine("out.h5", [&](hid_t file) {
    const hid_t dataset = H5Dopen2(file, "/a/b/Z", H5P_DEFAULT);
    std::vector<double> values(6);
    H5Dread(dataset, pair_of(H5T_NATIVE_DOUBLE, "r", "i"), H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
    EXPECT_EQ(values, small);
    int format = 0;
    H5Aread(H5Aopen(dataset, "gridgemm_format", H5P_DEFAULT), H5T_NATIVE_INT, &format);
    EXPECT_EQ(format, 1);
    const hid_t attribute = H5Aopen(dataset, "a", H5P_DEFAULT);
    char* text = nullptr;
    H5Aread(attribute, H5Aget_type(attribute), static_cast<void*>(&text));
    EXPECT_STREQ(text, "é 0");
    EXPECT_EQ(H5Tget_cset(H5Aget_type(attribute)), H5T_CSET_UTF8);
    H5free_memory(text);
  });
}

TEST_F(Output, WithoutCommitNothingChanges) {
  save("old.h5", 1);
  const std::string before = contents("old.h5");
  start(comm, "old.h5", 2, true)->flush();
  start(comm, "new.h5", 2)->flush();
  expect_files({"old.h5"});
  EXPECT_EQ(contents("old.h5"), before);
}

TEST_F(Output, JoinsAnOpenInputThroughASymbolicLink) {
  make_file(
      "in.h5", [&](hid_t file) { put_small(file, "A"); }, "my header");
  const auto permissions = fs::perms::owner_all | fs::perms::group_read;
  once([&] {
    fs::permissions(path("in.h5"), permissions);
    fs::create_symlink("in.h5", path("link.h5"));
  });
  const auto input = open("in.h5");
  save("link.h5:g/C", 7);
  save("link.h5:g/C", 8, true);

  EXPECT_EQ(read_all(*input), small);
  EXPECT_EQ(read_all(*open("in.h5:A")), small);
  expect_value("in.h5:g/C", 8);
  EXPECT_TRUE(contents("in.h5").starts_with("my header"));
  EXPECT_EQ(fs::status(path("in.h5")).permissions(), permissions);
  expect_files({"in.h5", "link.h5"});
}

TEST_F(Output, ReplacingTheOnlyDatasetKeepsWhatSurroundsIt) {
  make_file("marked.h5", [&](hid_t file) {
    const hid_t group = add_group(file, "g");
    mark(group, "note");
    put_small(group, "C");
  });
  save("marked.h5:g/C", 1, true);
  examine("marked.h5", [](hid_t file) { EXPECT_GT(H5Aexists_by_name(file, "g", "note", H5P_DEFAULT), 0); });

  make_file(
      "headed.h5", [&](hid_t file) { put_small(file, "C"); }, "my header");
  save("headed.h5", 2, true);
  expect_value("headed.h5", 2);
  EXPECT_TRUE(contents("headed.h5").starts_with("my header"));
}

TEST_F(Output, Names) {
  once([&] {
    fs::create_directory(path("run:1"));
    std::ofstream(path("empty")).close();
    fs::create_symlink("later.h5", path("link"));
  });
  const std::string long_name(250, 'x');
  for (const std::string& name : std::vector<std::string>{"run:1/out", "12:30.h5", "12:31.h5:t:0", "plain:D",
                                                          "empty", "link", long_name}) {
    save(name, 3);
    expect_value(name, 3);
  }
  expect_value("12:31.h5:/t:0", 3);
  expect_value("run:1/out:/C", 3);
  expect_files({"run:1", "12:30.h5", "12:31.h5", "plain", "empty", "link", "later.h5", long_name});
}

TEST_F(Output, ObstaclesAreFoundBeforeAnyWork) {
  save("other.h5", 1);
  save("locked.h5", 1);
  make_file("in.h5", [&](hid_t file) {
    put_small(add_group(file, "g"), "A");
    H5Lcreate_external(path("other.h5").c_str(), "/", file, "outside", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("/outside", file, "detour", H5P_DEFAULT, H5P_DEFAULT);
  });
  once([&] {
    fs::permissions(path("locked.h5"), fs::perms::owner_read);
    fs::create_directory(path("folder"));
    std::ofstream(path("text.h5")) << "1,2,3\n";
  });
  const auto refused = [&](const std::string& name, const char* words, bool overwrite = true) {
    expect_error(
        [&] {
          OutputMatrix::create(comm, path(name), Folding::of({1, 1}), Type::f64, {overwrite});
        },
        words);
  };
  refused("in.h5:g/A", "in.h5:/g/A: already exists; pass `overwrite`", false);
  refused("in.h5:g", "is a group");
  refused("new.h5:/", "is a group");
  refused("in.h5:g/A/C", "/g/A exists and is not a group");
  refused("in.h5:outside/D", "external link");
  refused("in.h5:detour/D", "external link");
  refused("locked.h5", "read-only");
  refused("text.h5", "not an HDF5 file");
  refused("folder", "directory");
  refused("missing/out.h5", "missing does not exist");
  expect_error(
      [&] {
        OutputMatrix::create(comm, path("new.h5"), Folding::of({1 << 26, 1 << 26}), Type::f64, {false});
      },
      "not enough disk space", Status::bad_input);
  expect_files({"other.h5", "locked.h5", "in.h5", "folder", "text.h5"});
}

TEST_F(Output, WhatAnotherProgramWouldMisreadIsRefused) {
  make_file("plain.mat", [&](hid_t file) { put_small(file, "A"); });
  const auto save_as_octave = [&](const char* name, const std::vector<const char*>& variables) {
    make_file(name, [&](hid_t file) {
      for (const char* variable : variables) {
        const hid_t group = add_group(file, variable);
        mark(group, "OCTAVE_NEW_FORMAT");
        put_small(group, "value");
      }
    });
  };
  save_as_octave("octave.h5", {"A", "C"});
  save_as_octave("lone.h5", {"C"});
  make_file(
      "julia.h5",
      [&](hid_t file) {
        put_small(file, "A");
        add_group(file, "_types");
      },
      "HDF5-based Julia Data Format");
  once([&] { std::ofstream(path("old.mat")) << "MATLAB 5.0 MAT-file"; });
  const auto refused = [&](const std::string& name, const char* words, bool overwrite = true) {
    expect_error([&] { save(name, 1, overwrite); }, words);
  };
  refused("plain.mat:A", "save it again with -v7.3");
  refused("old.mat", "older than v7.3");
  refused("octave.h5", "Octave saved the file");
  refused("lone.h5:C/value", "Octave saved the file");
  refused("lone.h5", "pass `overwrite` to replace all of it", false);
  refused("julia.h5", "Julia saved the file");
  refused("new.jld", "does not write Julia's");
  refused("new.JLD2:C", "does not write Julia's");
  refused("new.mat:s/C", "is a variable");
  for (const std::string& name :
       std::vector<std::string>{"1st", "_x", "a-b", "é", "end", std::string(64, 'x')})
    refused("new.mat:" + name, "MATLAB cannot load");
  const std::vector<NewDataset> members{{"a", Folding::of({1, 1})}, {"0", Folding::of({1, 1})}};
  const Writing for_matlab{.convention = Convention::of_output(comm, path("new.mat"), false)};
  expect_error([&] { OutputGroup::create(comm, path("new.mat"), members, for_matlab); }, "cannot load '0'");
  expect_files({"plain.mat", "old.mat", "octave.h5", "lone.h5", "julia.h5"});

  save("lone.h5", 2, true);
  expect_value("lone.h5", 2);
  save("julia.h5:A", 3, true);
  EXPECT_TRUE(contents("julia.h5").starts_with("\x89HDF"));
}

TEST_F(Output, AResultIsKeptOutOfAMatlabFileThatCameLater) {
  const auto late = start(comm, "out.h5:late", 2);
  save("out.mat", 1);
  once([&] { fs::rename(path("out.mat"), path("out.h5")); });
  const std::string before = contents("out.h5");
  expect_error([&] { late->commit({}); }, "has become a MATLAB file", Status::failure);
  EXPECT_EQ(contents("out.h5"), before);
}

TEST_F(Output, HdfDecodesOurChunksOfAnyShape) {
  const std::vector<Extents> shapes{{},         {1, 1},     {0, 5},     {2},           {150001},
                                    {3, 50021}, {50021, 3}, {367, 401}, {2, 263, 301}, {1001, 13, 11},
                                    {7, 1, 1}};
  std::vector<NewDataset> members;
  for (const Extents& shape : shapes) {
    const Type type = std::array{Type::f64, Type::c128, Type::f32}.at(members.size() % 3);
    members.push_back({std::to_string(members.size()), Folding::of(shape), type});
  }
  const auto values_of = [](const NewDataset& member) {
    std::vector<std::uint32_t> bits(member.folding.rows * member.folding.cols * size_of(member.type) / 4);
    std::ranges::generate(bits, std::mt19937(bits.size()));  // which do not shrink
    return bits;
  };
  const auto output = OutputGroup::create(comm, path("out.h5"), members, {.compress = true});
  for (Index i = comm.rank(); i < std::ssize(members); i += comm.size()) {
    output->member(i)->write(Runs::range(0, members[i].folding.rows), Runs::range(0, members[i].folding.cols),
                             reinterpret_cast<const std::byte*>(values_of(members[i]).data()),
                             Access::independent);
  }
  output->commit({});
  expect_files({"out.h5"});

  examine("out.h5", [&](hid_t file) {
    for (const NewDataset& member : members) {
      SCOPED_TRACE(format_extents(member.folding.extents));
      const hid_t dataset = H5Dopen2(file, ("C/" + member.name).c_str(), H5P_DEFAULT);
      const auto expected = values_of(member);
      std::vector<std::uint32_t> found(expected.size());
      H5Dread(dataset, H5Dget_type(dataset), H5S_ALL, H5S_ALL, H5P_DEFAULT, found.data());
      EXPECT_TRUE(found == expected);
      EXPECT_EQ(H5Pget_nfilters(H5Dget_create_plist(dataset)),
                member.folding.rows * member.folding.cols > 1 ? 2 : 0);
      EXPECT_GT(H5Aexists(dataset, "gridgemm_order"), 0);
    }
  });
}

TEST_F(Output, SpaceIsReservedAtTheStart) {
  rlimit original{};
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit limited{MiB, original.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &limited);
  EXPECT_THROW(OutputMatrix::create(comm, path("out.h5"), Folding::of({1024, 1024}), Type::f64, {}), Error);
  setrlimit(RLIMIT_FSIZE, &original);
  std::signal(SIGXFSZ, handler);
  expect_files({});
}

TEST_F(Output, JobsThatShareAFileAllKeepTheirResults) {
  const Communicator alone = Communicator::duplicate(MPI_COMM_SELF);
  std::vector<std::shared_ptr<OutputMatrix>> outputs;
  const int jobs = 3 * comm.size();
  for (int job = comm.rank(); job < jobs; job += comm.size()) {
    outputs.push_back(start(alone, fmt::format("out.h5:C{}", job), job));
  }
  comm.barrier();
  for (const auto& output : outputs) output->commit({});
  expect_files({"out.h5"});
  for (int job = 0; job < jobs; ++job) expect_value(fmt::format("out.h5:C{}", job), job);
}

TEST_F(Output, AResultThatCannotBePlacedIsKept) {
  const auto late = start(comm, "out.h5", 2);
  save("out.h5", 1);
  const std::string message = expect_error([&] { late->commit({}); }, "is kept in", Status::failure);
  expect_value("out.h5", 1);
  save("out.h5", 3, true);
  expect_value(fs::path(message.substr(message.rfind(' ') + 1)).filename(), 2);
}

TEST_F(Output, ReclaimsWhatAKilledJobLeftButNotALiveJobsFiles) {
  const auto live = start(comm, "out.h5:live", 1);
  once([&] {
    // Version 0.1 left a lock file that names no holder.
    const fs::path scratch = fs::directory_iterator(folder)->path();
    const fs::path killed = scratch.string().substr(0, scratch.string().size() - 6) + "killed";
    fs::create_directory(killed);
    for (const char* name : {"lock", "result.h5"}) std::ofstream(killed / name) << "";
  });
  save("out.h5:later", 2);
  live->commit({});
  expect_value("out.h5:live", 1);
  expect_files({"out.h5"});
}

}  // namespace
}  // namespace gridgemm::detail
