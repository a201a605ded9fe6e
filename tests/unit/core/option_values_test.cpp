#include <gtest/gtest.h>

#include "core/error.hpp"
#include "core/option_values.hpp"
#include "core/text.hpp"
#include "routines/gemm/choices.hpp"

namespace gridgemm::detail {
namespace {

template <class Parse>
void expect_refused(Parse parse, std::initializer_list<const char*> texts) {
  for (const char* text : texts) EXPECT_THROW(parse(text), Error) << text;
}

TEST(OptionValues, Integers) {
  const auto parse = [](std::string_view text) { return parse_integer(text, 1, INT64_MAX); };
  EXPECT_EQ(parse(" +12 "), 12);
  EXPECT_EQ(parse("010"), 10);
  EXPECT_EQ(parse("1e4"), 10000);
  EXPECT_EQ(parse("10_000"), 10000);
  EXPECT_EQ(parse("2.5E3"), 2500);
  EXPECT_EQ(parse("9223372036854775807"), INT64_MAX);
  expect_refused(parse, {"", "0", "-1", "1.5", "1.000", "1e-1", "1e30", "9223372036854775808", "nan", "inf",
                         "1,000", "1 2", "0x10", "4k", "_1", "1_", "1__0"});
}

TEST(OptionValues, Scalars) {
  const std::vector<std::pair<const char*, Scalar>> cases{
      {"-0.5", {-0.5, 0}}, {"1+2i", {1, 2}},     {"1 - 2J", {1, -2}},
      {"(1+2j)", {1, 2}},  {"-2i", {0, -2}},     {"i", {0, 1}},
      {"3-i", {3, -1}},    {"1e-3i", {0, 1e-3}}, {"-1E+2-3e-1i", {-100, -0.3}}};
  for (const auto& [text, value] : cases) {
    EXPECT_EQ(parse_scalar(text), value) << text;
    EXPECT_EQ(parse_scalar(to_string(value)), value) << text;
  }
  expect_refused(parse_scalar, {"", "()", "nan", "inf", "1+nani", "1e999", "1+2", "2i+1", "1,5", "1 2",
                                "1 2i", "1+-2i", "--2i", "+-1", "e-i", "1i+2i"});
}

TEST(OptionValues, Bytes) {
  for (const char* text : {"4GiB", "4 GiB", "4G", "4g", "4Gi", "4 gib", "4_096M", "4096MiB", "4294967296"}) {
    EXPECT_EQ(parse_bytes(text), 4 * GiB) << text;
  }
  EXPECT_EQ(parse_bytes("4GB"), 4'000'000'000);
  EXPECT_EQ(parse_bytes("1.5k"), 1536);
  EXPECT_EQ(parse_bytes("1e3 B"), 1000);
  EXPECT_EQ(parse_bytes("1048576"), MiB);
  expect_refused(parse_bytes, {"4", "64000", "512000"});  // which SLURM would take for MiB
  EXPECT_GE(parse_bytes(format_bytes(1'234'567'891)), 1'234'567'891);
  expect_refused(parse_bytes, {"", "G", "0", "-1G", "0.1", "4Q", "4 GiBs", "4,5G", "nan", "1e30", "9999P"});
}

TEST(OptionValues, WordsInEitherCase) {
  EXPECT_EQ(parse_name<Op>("T"), Op::t);
  EXPECT_EQ(parse_name<Op>("c"), Op::c);
  EXPECT_EQ(parse_name<Type>("C64"), Type::c64);
  for (const char* text : {"True", "yes", "ON", "1"}) EXPECT_TRUE(parse_bool(text)) << text;
  for (const char* text : {"false", "No", "off", "0"}) EXPECT_FALSE(parse_bool(text)) << text;
  expect_refused(parse_bool, {"", "2", "n"});
  expect_refused(parse_name<Op>, {"", "h", "nn"});
}

TEST(OptionValues, GridsAndDevices) {
  EXPECT_EQ(parse_grid("2X4"), (GridShape{2, 4, 1}));
  EXPECT_EQ(to_string(parse_grid("2 x 4 x 3")), "2x4x3");
  expect_refused(parse_grid, {"", "4", "2x", "0x2", "2x-1", "2x2x2x2", "4294967297x1"});
  EXPECT_EQ(parse_devices("1, 0,0"), (std::vector{1, 0, 0}));
  expect_refused(parse_devices, {"", "0,", "-1", "0-3"});
}

TEST(OptionValues, Shapes) {
  EXPECT_EQ(parse_shape("2x3X1e4"), (Shape{2, 3, 10000}));
  EXPECT_EQ(parse_shape("1e4 \u00d7 1_000\u00d72.5e3"), (Shape{10000, 1000, 2500}));
  expect_refused(parse_shape, {"2x3", "2x0x3", "1e9x1e9x1", "1e9x1x1e9", "1x1e9x1e9"});
  EXPECT_EQ(parse_extents("7"), std::vector<Index>{7});
  EXPECT_EQ(parse_extents("2x3X4"), (std::vector<Index>{2, 3, 4}));
  expect_refused(parse_extents, {"", "2x0", "2x3x4x5", "4294967296x4294967296", "1e6x1e6x1e6"});
}

TEST(OptionValues, PartialSums) {
  EXPECT_EQ(parse_sweep("7"), (std::vector<Shape>{{7, 7, 7}}));
  EXPECT_EQ(parse_sweep("2:6:2"), (std::vector<Shape>{{2, 2, 2}, {4, 4, 4}, {6, 6, 6}}));
  EXPECT_EQ(parse_sweep("2:7:2"), parse_sweep("2:6:2"));
  expect_refused(parse_sweep, {"2:6", "2:6:0", "6:2:1", "0:4:2", "1:1e12:1", "1e12"});
}

}  // namespace
}  // namespace gridgemm::detail
