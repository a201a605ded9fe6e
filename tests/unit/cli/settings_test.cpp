#include <gtest/gtest.h>

#include <sstream>

#include "cli/options/command_line.hpp"
#include "cli/options/config.hpp"
#include "cli/options/options.hpp"
#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

CommandLine split(const std::string& typed) {
  std::vector<std::string> arguments{"gridgemm"};
  std::istringstream words(typed);
  for (std::string word; words >> word;) arguments.push_back(word);
  return parse_command_line(arguments);
}

Settings settings_of(const std::string& typed, const std::string& config = "") {
  name_options_by_flag();
  const CommandLine line = split(typed);
  if (!line.error.empty()) throw bad_input("{}", line.error);
  return make_settings(line.command, parse_config(config, "job/run.toml", line.command), line.flags);
}

void expect_refused(const std::string& typed, const std::string& config, const std::string& words) {
  try {
    settings_of(typed, config);
    ADD_FAILURE() << "accepted: " << typed << '\n' << config;
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::bad_input);
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
  }
}

TEST(AppSettings, FlagsTakeNegativeValuesAndStandAnywhere) {
  const Settings settings =
      settings_of("multiply --alpha -2i x.h5 --devices 0,1 info -o z.h5 --c c --beta=-.5");
  EXPECT_EQ(settings.product.alpha, Scalar(0, -2));
  EXPECT_EQ(settings.product.beta, Scalar(-0.5));
  EXPECT_EQ(settings.product.a, "x.h5");
  EXPECT_EQ(settings.product.b, "info");
  EXPECT_EQ(settings.product.result, "z.h5");
  EXPECT_EQ(settings.options.devices, (std::vector{0, 1}));
}

TEST(AppSettings, BadUsageNamesTheFaultOrTheFix) {
  expect_refused("", "", "multiply, verify");
  expect_refused("multipy a b", "", "'multipy' is not a command");
  expect_refused("multiply a -o c", "", "B is missing");
  expect_refused("multiply a b", "", "--output is missing");
  expect_refused("generate a b", "", "does not take 'b'");
  expect_refused("multiply a b -o c --seed 1", "", "does not take '--seed'");
  expect_refused("multiply a b -o c --tile", "", "--tile");
  expect_refused("multiply a b -o --overwrite", "", "--output needs a value");
  expect_refused("multiply a b -o c --beta 1", "", "name it with --c");
  expect_refused("verify a b r --c c", "", "give --beta 1");
  expect_refused("generate out.h5", "", "--shape is missing");
  expect_refused("bench", "", "--size");
}

TEST(AppSettings, WeightsStandInForB) {
  EXPECT_EQ(settings_of("multiply a --inner w -o r --reduce SUMSQ").product.reduce, Reduction::sumsq);
  const FileProduct alone = settings_of("verify a r --inner w").product;
  EXPECT_EQ(alone.b, "");
  EXPECT_EQ(alone.result, "r");
  EXPECT_EQ(settings_of("verify a b r --inner w").product.b, "b");
  expect_refused("verify a b", "", "RESULT is missing");
  expect_refused("verify a --inner w", "b = 'b'", "RESULT is missing");
  expect_refused("multiply a b -o r --reduce mean", "", "sum, sumsq");
}

TEST(AppSettings, HelpShowsEveryOption) {
  for (const CommandSpec& command : command_specs()) {
    const std::string help = split(std::string(command.name) + " --help").answer;
    for (const OptionSpec* option : options_of(command.command)) {
      EXPECT_NE(help.find(option->help), std::string::npos) << command.name << ' ' << option->key;
    }
    EXPECT_EQ(spec_of(command.command).name, command.name);
  }
}

TEST(AppSettings, ConfigAsPeopleTypeIt) {
  const Settings settings = settings_of("multiply",
                                        "\xEF\xBB\xBF"
                                        "A = 'in.h5:/A'\r\nb = '/data/b.h5'\r\noutput = '../c.h5'\r\n"
                                        "op-a = 'T'\nop_b = 'c'\nalpha = 0.1\ntile = 1e4\ngrid = '2X4'\n"
                                        "host_memory = '4 GiB'\ndevices = [1, 1]\nNo_Check = 1\n");
  EXPECT_EQ(settings.product.a, "job/in.h5:/A");
  EXPECT_EQ(settings.product.b, "/data/b.h5");
  EXPECT_EQ(settings.product.result, "job/../c.h5");
  EXPECT_EQ(settings.product.op_a, Op::t);
  EXPECT_EQ(settings.product.op_b, Op::c);
  EXPECT_EQ(settings.product.alpha, Scalar(0.1));
  EXPECT_EQ(settings.product.choices.tile, 10000);
  EXPECT_EQ(settings.product.choices.grid, (GridShape{2, 4, 1}));
  EXPECT_EQ(settings.options.host_memory, 4 * GiB);
  EXPECT_EQ(settings.options.devices, (std::vector{1, 1}));
  EXPECT_FALSE(settings.product.check);
}

TEST(AppSettings, FlagsWinOverTheConfig) {
  const Settings settings = settings_of("multiply x.h5 --devices 2 --overwrite=false",
                                        "a = 'a'\nb = 'b'\noutput = 'c'\ndevices = [0, 1]\noverwrite = true");
  EXPECT_EQ(settings.product.a, "x.h5");
  EXPECT_EQ(settings.product.b, "job/b");
  EXPECT_EQ(settings.options.devices, std::vector{2});
  EXPECT_FALSE(settings.product.overwrite);
  EXPECT_EQ(settings_of("bench --shape 1x2x3 --shape 4x5x6", "size = 9\nshape = ['7x7x7']").shapes,
            (std::vector<Shape>{{1, 2, 3}, {4, 5, 6}}));
}

TEST(AppSettings, ConfigFaultsNameTheFileAndLine) {
  for (const char* line : {"tiles = 4",
                           "repeats = 4",
                           "config = 'x'",
                           "[cluster]",
                           "tile = 0",
                           "tile = 1.5",
                           "tile = [4]",
                           "alpha = nan",
                           "grid = 2x2",
                           "quiet = 'maybe'",
                           "report = ''",
                           "report = 3",
                           "report = \"a\\new\"",
                           "devices = []",
                           "op_a = 'n'",
                           "OP-A = 'n'",
                           "op-a = 'n'",
                           "type = f32",
                           "type = \u201cf32\u201d",
                           "alpha = 1,5",
                           "alpha = '1,5'",
                           "memory = 4000",
                           "memory = 4 GiB",
                           "# caf\xe9",
                           "report = 'C:\\r.json'",
                           "zz = 1\naa = 1"}) {
    expect_refused("multiply a b -o c --tile 8", std::string("op-a = 't'\n# note\n") + line,
                   "job/run.toml:3: ");
  }
  expect_refused("multiply a b -o c", "\n[multiply]\ntile = 4",
                 "run.toml:2: multiply: a config has no [tables]");
  expect_refused("info", {"\xFF\xFE#\0\n\0", 6}, "saved as UTF-8");
}

TEST(AppSettings, APipedConfigHasNoFolder) {
  for (const char* pipe : {"/dev/stdin", "/dev/fd/63", "/proc/self/fd/11"}) {
    EXPECT_EQ(parse_config("a = 'in.h5'", pipe, Command::multiply).at(0).text, "in.h5");
  }
  EXPECT_EQ(parse_config("a = 'in.h5'", "/dev/shm/run.toml", Command::multiply).at(0).text, "/dev/shm/in.h5");
}

TEST(AppSettings, NamesMayStartWithDashes) {
  const FileProduct product = settings_of("multiply -o -c.h5 --inner=-w.h5 -- -a.h5 --b.h5").product;
  EXPECT_EQ((std::vector{product.a, product.b, product.result, product.inner}),
            (std::vector<std::string>{"-a.h5", "--b.h5", "-c.h5", "-w.h5"}));
  expect_refused("multiply -a.h5 b -o c", "", "put ./ before");
}

}  // namespace
}  // namespace gridgemm::detail
