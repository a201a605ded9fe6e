#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <limits>

#include "cli/output/report.hpp"
#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

namespace fs = std::filesystem;

TEST(AppReport, StaysJsonForAnInfiniteResidualAndForeignBytes) {
  const Settings settings{.command = Command::bench, .arguments = {"caf\xE9"}};
  const Verdict verdict{.ok = false, .residual = std::numeric_limits<double>::infinity()};
  const std::string line = format_report(settings, {}, {.outcome = Outcome{.verdict = verdict}});
  EXPECT_NE(line.find(R"("checked":true,"verified":false,"residual":null)"), std::string::npos) << line;
  EXPECT_NE(line.find("caf\xEF\xBF\xBD"), std::string::npos) << line;
  EXPECT_EQ(line.find('\n'), line.size() - 1);
}

TEST(AppReport, PathMustBeWritableAndNoneOfTheJobsFiles) {
  std::string pattern = testing::TempDir() + "reportXXXXXX";
  const fs::path folder = mkdtemp(pattern.data());
  std::ofstream(folder / "12:00.h5") << "data";
  std::ofstream(folder / "old.json") << "{}";
  fs::create_hard_link(folder / "12:00.h5", folder / "link");

  Settings settings{.command = Command::multiply};
  settings.given = {
      {"a", {folder / "12:00.h5:/A"}}, {"output", {folder / "new.h5"}}, {"config", {folder / "run"}}};
  const auto check = [&](const char* name) {
    settings.report = folder / name;
    check_report_paths(settings);
  };
  for (const char* name : {"12:00.h5", "link", "./new.h5", "run", ".", "absent/report.json"}) {
    EXPECT_THROW(check(name), Error) << name;
  }
  check("new.json");
  check("old.json");
  EXPECT_FALSE(fs::exists(folder / "new.json"));
  EXPECT_EQ(fs::file_size(folder / "old.json"), 2U);
  fs::remove_all(folder);
}

}  // namespace
}  // namespace gridgemm::detail
