// Which datasets are read, as what, and how the others are refused.

#include <array>
#include <limits>

#include "tests/mpi/io/fixture.hpp"

namespace gridgemm::detail {
namespace {

namespace fs = std::filesystem;
using C64 = std::complex<float>;
using C128 = std::complex<double>;

class Input : public FileTest {
 protected:
  void expect_refused(const std::string& name, const std::string& words) const {
    const std::string message = expect_error([&] { EXPECT_EQ(open(name), nullptr); }, words);
    EXPECT_TRUE(message.starts_with(path(name) + ": ")) << message;
  }

  static hid_t enumeration(const char* zero, const char* one) {
    const hid_t type = H5Tenum_create(H5T_NATIVE_SCHAR);
    H5Tenum_insert(type, zero, "\0");
    H5Tenum_insert(type, one, "\1");
    return type;
  }
};

TEST_F(Input, RealNumbersOfAnyKindAreReadAsAnyType) {
  for (const hid_t stored : {H5T_IEEE_F64LE, H5T_IEEE_F64BE, H5T_IEEE_F32LE, H5T_IEEE_F32BE, H5T_STD_U8LE,
                             H5T_STD_I16BE, H5T_STD_I64LE}) {
    const bool single = H5Tget_class(stored) == H5T_FLOAT && H5Tget_size(stored) == 4;
    const std::string name = fmt::format("{}.h5", comm.max(Index{stored}));
    make_file(name, [&](hid_t file) { put_small(file, "A", stored); });
    const auto input = open(name);
    EXPECT_EQ(input->header().type, single ? Type::f32 : Type::f64);
    EXPECT_EQ(input->header().rows, 2);
    input->read_as(Type::f32);
    EXPECT_EQ(read_all<float>(*input), std::vector<float>(small.begin(), small.end()));
    input->read_as(Type::f64);
    EXPECT_EQ(read_all(*input), small);
    input->read_as(Type::c64);
    EXPECT_EQ(read_all<C64>(*input), std::vector<C64>(small.begin(), small.end()));
    input->read_as(Type::c128);
    EXPECT_EQ(read_all<C128>(*input), std::vector<C128>(small.begin(), small.end()));
  }
}

TEST_F(Input, HalvesBooleansAndCompactData) {
  make_file("in.h5", [&](hid_t file) {
    const hid_t half = H5Tcopy(H5T_IEEE_F32LE);
    H5Tset_fields(half, 15, 10, 5, 0, 10);
    H5Tset_size(half, 2);
    H5Tset_ebias(half, 15);
    put(file, "half", {1, 5}, half,
        std::array<std::uint16_t, 5>{0x3c00, 0xc100, 0x0001, 0x7bff, 0x7c00}.data());
    put(file, "mask", {1, 3}, enumeration("FALSE", "TRUE"), "\1\0\1");
    const hid_t compact = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_layout(compact, H5D_COMPACT);
    put_small(file, "compact", H5T_IEEE_F64LE, compact);
  });
  EXPECT_EQ(read_all<float>(*open("in.h5:half")),
            (std::vector<float>{1, -2.5, 0x1p-24, 65504, std::numeric_limits<float>::infinity()}));
  EXPECT_EQ(read_all(*open("in.h5:mask")), (std::vector<double>{1, 0, 1}));
  EXPECT_EQ(read_all(*open("in.h5:compact")), small);
}

TEST_F(Input, ComplexNumbersAreKnownByTheirMembersNames) {
  make_file("in.h5", [&](hid_t file) {
    put(file, "h5py", {3, 1}, pair_of(H5T_NATIVE_DOUBLE, "r", "i"), small.data());
    put(file, "long", {3, 1}, pair_of(H5T_NATIVE_DOUBLE, "real", "imag"), small.data());
    put(file, "points", {3, 1}, pair_of(H5T_NATIVE_DOUBLE, "x", "y"), small.data());
  });
  for (const std::string name : {"in.h5:h5py", "in.h5:long"}) {
    const auto input = open(name);
    EXPECT_EQ(read_all<C128>(*input), (std::vector<C128>{{1, 2}, {3, 4}, {5, 6}}));
    input->read_as(Type::c64);
    EXPECT_EQ(read_all<C64>(*input), (std::vector<C64>{{1, 2}, {3, 4}, {5, 6}}));
    expect_error([&] { input->read_as(Type::f64); }, "imaginary part");
  }
  expect_refused("in.h5:/points", "{x, y}");
}

TEST_F(Input, Names) {
  make_file("in", [&](hid_t file) { put_small(file, "other"); });
  make_file("in:1 é", [&](hid_t file) {
    put_small(add_group(file, "g"), "t=0:5");
    put(file, "vector", {6}, H5T_NATIVE_DOUBLE, small.data());
    H5Lcreate_soft("/g/t=0:5", file, "alias", H5P_DEFAULT, H5P_DEFAULT);
  });
  for (const std::string dataset : {"", ":", ":g/t=0:5", ":/g//t=0:5"}) {
    const auto input = open("in:1 é" + dataset);
    EXPECT_EQ(input->name(), path("in:1 é:/g/t=0:5"));
    EXPECT_EQ(read_all(*input), small);
  }
  EXPECT_EQ(read_all(*open("in:1 é:alias")), small);
}

TEST_F(Input, BadFiles) {
  make_file("cut.h5", [&](hid_t file) { put_small(file, "A"); });
  once([&] {
    fs::resize_file(path("cut.h5"), fs::file_size(path("cut.h5")) - 8);
    std::ofstream(path("text.h5")) << "1,2,3\n";
    std::ofstream(path("empty.h5")).close();
    fs::create_directory(path("folder"));
  });
  expect_refused("missing.h5:/A", "no such file");
  expect_refused("cut.h5:/A", "the file is truncated");
  expect_refused("text.h5:/A", "not an HDF5 file");
  expect_refused("empty.h5", "not an HDF5 file");
  expect_refused("folder", "directory");
}

TEST_F(Input, AMissingDatasetListsTheMatrices) {
  make_file("in.h5", [&](hid_t file) {
    put_small(file, "A");
    put_small(add_group(file, "g"), "B");
  });
  for (const char* name : {"in.h5", "in.h5:/X", "in.h5:/g", "in.h5:/X/Y", "in.h5:/A/Y"}) {
    expect_refused(name, "/A (2x3), /g/B (2x3)");
  }
}

TEST_F(Input, WhatWouldBeMisreadIsRefused) {
  make_file("in.h5", [&](hid_t file) {
    put(file, "cube", {1, 1, 2, 3}, H5T_NATIVE_DOUBLE, small.data());
    put(file, "text", {2, 3}, H5T_C_S1, "abcdef");
    put(file, "colours", {1, 2}, enumeration("RED", "BLUE"), "\0\1");
    put(file, "blank", {2, 3}, H5T_NATIVE_DOUBLE, nullptr);
    put_small(file, "long", H5T_NATIVE_LDOUBLE);
    H5Lcreate_external("other.h5", "/A", file, "outside", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("/nowhere", file, "dangling", H5P_DEFAULT, H5P_DEFAULT);

    const hid_t chunked = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(chunked, 2, std::array<hsize_t, 2>{2, 3}.data());
    put(file, "blank_chunks", {2, 3}, H5T_NATIVE_DOUBLE, nullptr, chunked);
    put(file, "huge", {1ULL << 30, 1ULL << 30}, H5T_NATIVE_CHAR, nullptr, chunked);
    H5Pset_filter(chunked, 300, H5Z_FLAG_OPTIONAL, 0, nullptr);
    put_small(file, "filtered", H5T_IEEE_F64LE, chunked);

    const hid_t mapped = H5Pcreate(H5P_DATASET_CREATE);
    const hid_t space = H5Screate_simple(2, std::array<hsize_t, 2>{2, 3}.data(), nullptr);
    H5Pset_virtual(mapped, space, "other.h5", "/A", space);
    put(file, "virtual", {2, 3}, H5T_NATIVE_DOUBLE, nullptr, mapped);
  });
  for (const auto& [dataset, words] :
       std::vector<std::pair<std::string, std::string>>{{"cube", "4 dimensions"},
                                                        {"text", "holds text"},
                                                        {"colours", "enumeration"},
                                                        {"blank", "never written"},
                                                        {"blank_chunks", "never written"},
                                                        {"long", "give `type`"},
                                                        {"outside", "other.h5:/A: no such file"},
                                                        {"dangling", "missing"},
                                                        {"huge", "too large"},
                                                        {"filtered", "filter 300"},
                                                        {"virtual", "source other.h5:/A: no such file"}}) {
    expect_refused("in.h5:/" + dataset, words);
  }
}

TEST_F(Input, AMarkerGivesTheOrderAndLeavesTheExtentsAsStored) {
  make_file(
      "a.jld2", [&](hid_t file) { put_small(file, "A"); }, "HDF5-based Julia Data Format");
  make_file("in.h5", [&](hid_t file) {
    put_small(file, "plain");
    H5Lcreate_external("a.jld2", "/A", file, "outside", H5P_DEFAULT, H5P_DEFAULT);
  });
  const auto input = open("in.h5:outside");
  EXPECT_EQ(input->name(), path("in.h5:/outside"));
  EXPECT_EQ(input->origin().order, Order::column_major);
  EXPECT_EQ(input->origin().producer, "Julia");
  EXPECT_EQ(input->extents(), (Extents{2, 3}));
  EXPECT_EQ(read_all(*input), small);
  EXPECT_EQ(open("in.h5:plain")->origin().order, Order::row_major);
}

TEST_F(Input, TheHostsErrorHandlerIsNeitherCalledNorChanged) {
  H5E_auto2_t original = nullptr;
  void* data = nullptr;
  H5Eget_auto2(H5E_DEFAULT, &original, &data);
  int calls = 0;
  H5Eset_auto2(
      H5E_DEFAULT, [](hid_t, void* count) { return ++*static_cast<int*>(count); }, &calls);

  once([&] { std::ofstream(path("text.h5")) << "1,2,3\n"; });
  expect_refused("text.h5", "not an HDF5 file");
  EXPECT_EQ(calls, 0);
  H5Fclose(H5I_INVALID_HID);
  EXPECT_EQ(calls, 1);
  H5Eset_auto2(H5E_DEFAULT, original, data);
}

}  // namespace
}  // namespace gridgemm::detail
