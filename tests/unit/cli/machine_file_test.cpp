#include <gtest/gtest.h>

#include "cli/options/machine_file.hpp"
#include "core/error.hpp"
#include "core/option_values.hpp"

namespace gridgemm::detail {
namespace {

const std::string head = "format = 1\nbackend = \"cuda\"\n";

TEST(AppMachineFile, RatesAndTimesNeedTheirUnits) {
  for (const char* text :
       {"50 GB/s", "50GB/s", "0.05 TB/s", "400 Gb/s", "400 Gbps", "400 gbit/s", "5e10 B/s"}) {
    EXPECT_DOUBLE_EQ(parse_bandwidth(text), 50e9) << text;
  }
  EXPECT_EQ(parse_bandwidth("2 GiB/s"), 2 * GiB);
  for (const char* text : {"50", "50 GB", "50 gb/s", "0 GB/s", "1,5 GB/s", "5 TFLOP/s", ""}) {
    EXPECT_THROW(parse_bandwidth(text), Error) << text;
  }
  for (const char* text : {"1.5 TFLOP/s", "1500 gflops"})
    EXPECT_DOUBLE_EQ(parse_flop_rate(text), 1.5e12) << text;
  for (const char* text : {"57", "57 T", "-1 TFLOP/s"}) EXPECT_THROW(parse_flop_rate(text), Error) << text;
  for (const char* text : {"20 us", "20\u00b5s", "0.02 ms", "2e-5 s"})
    EXPECT_DOUBLE_EQ(parse_duration(text), 20e-6) << text;
  for (const char* text : {"20", "-1 us", "us"}) EXPECT_THROW(parse_duration(text), Error) << text;
}

TEST(AppMachineFile, MissingFiguresAreTypicalAndAllReadBack) {
  const MachineFile file = parse_machine_file(
      head +
          "[Measured]\r\nF64 = \"3 TFLOP/s\"\r\n[data_sheet]\nhost_latency = \"7 us\"\nmemory = \"5 GiB\"\n",
      "m.toml");
  const MachineFile again = parse_machine_file(format_machine_file(file, "A title"), "m.toml");
  for (const MachineFile& each : {file, again}) {
    EXPECT_DOUBLE_EQ(each.machine.flops[1], 3e12);
    EXPECT_DOUBLE_EQ(each.machine.host.latency, 7e-6);
    EXPECT_EQ(each.machine.memory, 5 * GiB);
    EXPECT_DOUBLE_EQ(each.machine.inside.bandwidth, typical_gpu().inside.bandwidth);
    EXPECT_EQ(each.sources.at("f64"), Provenance::measured);
    EXPECT_EQ(each.sources.at("memory"), Provenance::data_sheet);
  }
  EXPECT_EQ(again.sources.at("f32"), Provenance::assumed);
}

TEST(AppMachineFile, FaultsNameTheLine) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"", "m.toml: format is missing"},
      {"format = 2\nnew = 1", "m.toml:1: format: 2 needs a newer gridgemm"},
      {head + "[assumed]\nf46 = \"1 TFLOP/s\"", "m.toml:4: f46: unknown key"},
      {head + "[assumed]\nf64 = 57", "m.toml:4: f64: '57' is not a rate"},
      {head + "[assumed]\nmemory = 80", "m.toml:4: memory: '80' needs its unit"},
      {head + "Format = 1", "m.toml:3: Format: the key is given twice"},
      {head + "memory = \"1 GiB\"", "m.toml:3: memory: a figure goes under"},
      {head + "[assumed]\ngranule = 1\n[measured]\ngranule = 2",
       "m.toml:6: granule: the figure is given twice"}};
  for (const auto& [text, words] : faults) {
    try {
      parse_machine_file(text, "m.toml");
      ADD_FAILURE() << "accepted: " << text;
    } catch (const Error& error) {
      EXPECT_TRUE(std::string(error.what()).starts_with(words)) << error.what();
    }
  }
}

}  // namespace
}  // namespace gridgemm::detail
