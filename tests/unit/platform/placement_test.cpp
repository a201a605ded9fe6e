#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "platform/launch_diagnostics.hpp"

namespace gridgemm::detail {
namespace {

using Texts = std::vector<std::string>;

/// From a list such as "0-3,8".
Cores parse_cores(const std::string& text) {
  Cores cores;
  std::istringstream stream(text);
  for (std::string range; std::getline(stream, range, ',');) {
    const int last = std::stoi(range.substr(range.find('-') + 1));
    for (int core = std::stoi(range); core <= last; ++core) cores.insert(core);
  }
  return cores;
}

/// A rank that sees GPUs a and b.
RankPlace rank(const Texts& used, const std::string& near, const std::string& cores) {
  return {{"a", "b"}, used, parse_cores(near), parse_cores(cores)};
}

RankPlace cpu_rank(const std::string& cores) { return {.cores = parse_cores(cores)}; }

Texts narrowed(const std::vector<RankPlace>& ranks) {
  Texts texts;
  for (const RankPlace& place : narrow_cores(ranks)) texts.push_back(format_cores(place.cores));
  return texts;
}

testing::AssertionResult says(const std::string& warning, const Texts& parts) {
  const auto said = [&](const std::string& part) { return warning.find(part) != std::string::npos; };
  return testing::AssertionResult(std::ranges::all_of(parts, said)) << warning;
}

NodePlace node(const std::vector<RankPlace>& ranks) { return {"n7", ranks, 16, 0, true}; }

TEST(Cores, AreWrittenAsRanges) {
  const Cores cores{0, 1, 2, 5, 7, 8, 130};
  EXPECT_EQ(format_cores(cores), "0-2,5,7-8,130");
  EXPECT_EQ(format_cores({}), "");
}

TEST(Cores, AreSharedAmongThoseThatMayUseThem) {
  EXPECT_EQ(core_shares({cpu_rank("0-5"), cpu_rank("0-5"), cpu_rank("0-5")}), (std::vector{2, 2, 2}));
  EXPECT_EQ(core_shares({cpu_rank("0-5"), cpu_rank("4-5"), cpu_rank("")}), (std::vector{5, 1, 1}));
}

TEST(Narrowing, KeepsEachRankNearItsGpus) {
  const std::vector ranks{rank({"a"}, "0-7", "0-15"), rank({"b"}, "8-15", "0-15"),
                          rank({"b"}, "8-15", "0-15")};
  EXPECT_EQ(narrowed(ranks), (Texts{"0-7", "8-15", "8-15"}));
  EXPECT_EQ(core_shares(narrow_cores(ranks)), (std::vector{8, 4, 4}));
}

TEST(Narrowing, StaysWithinWhatTheLauncherAllowed) {
  EXPECT_EQ(narrowed({rank({"a"}, "0-7", "4-11")}), Texts{"4-7"});
  EXPECT_EQ(narrowed({rank({"a"}, "0-7", "8-11"), rank({"b"}, "", "0-15")}), (Texts{"8-11", "0-15"}));
}

TEST(Narrowing, StarvesNoRank) {
  EXPECT_EQ(narrowed({rank({"a"}, "0-7", "7-15")}), Texts{"7-15"});
  EXPECT_EQ(narrowed({rank({"a"}, "0-7", "6-9"), rank({"b"}, "0-7", "6-9")}), (Texts{"6-9", "6-9"}));
  EXPECT_EQ(narrowed({rank({"a"}, "0-7", "7-8"), rank({"b"}, "8-15", "7-8")}), (Texts{"7", "8"}));
}

TEST(Mistakes, AGoodLaunchHasNone) {
  for (const auto warn : node_warnings) {
    EXPECT_EQ(warn(node({rank({"a"}, "0-7", "0-7"), rank({"b"}, "8-15", "8-15")})), "");
    EXPECT_EQ(warn(node({rank({"a", "b"}, "", "0-15")})), "");
    EXPECT_EQ(warn(node({cpu_rank("0-15"), cpu_rank("0-15")})), "");
  }
}

TEST(Mistakes, SharingAGpuWhileAnotherIsIdle) {
  const RankPlace on_a = rank({"a"}, "", "0-15");
  EXPECT_TRUE(says(warn_of_idle_gpus(node({on_a, on_a})), {"n7", "1 of its 2 GPUs", "--devices"}));
  EXPECT_EQ(warn_of_idle_gpus(node({on_a})), "");
  EXPECT_EQ(warn_of_idle_gpus(node({on_a, on_a, rank({"b"}, "", "0-15")})), "");

  NodePlace hidden = node({{{"a"}, {"a"}}, {{"a"}, {"a"}}});
  EXPECT_EQ(warn_of_idle_gpus(hidden), "");
  hidden.gpus = 4;
  EXPECT_TRUE(says(warn_of_idle_gpus(hidden), {"3 of its 4 GPUs", "CUDA_VISIBLE_DEVICES"}));
}

TEST(Mistakes, BindingAGpuToEachTask) {
  NodePlace bound = node({{{"a"}, {"a"}}, {{"b"}, {"b"}}});
  EXPECT_TRUE(says(warn_of_gpu_binding(bound), {"n7", "--gpus-per-node"}));
  bound.nccl = false;
  EXPECT_EQ(warn_of_gpu_binding(bound), "");
  EXPECT_EQ(warn_of_gpu_binding(node({{{"a", "b"}, {"a"}}, {{"b", "a"}, {"b"}}})), "");
}

TEST(Mistakes, OneCoreForManyThreads) {
  NodePlace crowded = node({rank({"a", "b"}, "", "3")});
  EXPECT_TRUE(says(warn_of_few_cores(crowded), {"1 core for 3 busy threads", "--cpus-per-task=3"}));
  crowded.nccl = false;
  EXPECT_EQ(warn_of_few_cores(crowded), "");
  EXPECT_NE(warn_of_few_cores(node({rank({"a"}, "", "0-1"), rank({"b"}, "", "0-1")})), "");

  EXPECT_TRUE(says(warn_of_few_cores(node({cpu_rank("0,8"), cpu_rank("1,9")})),
                   {"4 of the 16 cores", "--bind-to none"}));
  NodePlace rank_per_core = node({});
  for (int core = 0; core < 16; ++core) rank_per_core.ranks.push_back({.cores = {core}});
  EXPECT_EQ(warn_of_few_cores(rank_per_core), "");
}

TEST(Mistakes, CoresFarFromTheGpu) {
  EXPECT_TRUE(
      says(warn_of_far_cores(node({rank({"a"}, "0-7", "8-15")})), {"8-15", "0-7", "--cpu-bind=none"}));
}

std::string singletons(int ranks, const std::map<std::string, int>& variables) {
  const auto environment = [&](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  };
  return warn_of_singletons(ranks, environment, "out.h5");
}

TEST(Mistakes, Singletons) {
  for (const char* count : {"SLURM_STEP_NUM_TASKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"}) {
    EXPECT_TRUE(says(singletons(1, {{count, 4}}), {"4 processes", "WRITE out.h5", "--mpi=pmix"}));
    EXPECT_EQ(singletons(4, {{count, 4}}), "");
    EXPECT_EQ(singletons(1, {{count, 1}, {"SLURM_NTASKS", 4}}), "");
  }
  EXPECT_EQ(singletons(1, {{"SLURM_NTASKS", 4}}), "") << "a plain call in a batch script";
  EXPECT_EQ(singletons(1, {{"SLURM_STEP_NUM_TASKS", 4}, {"OMPI_COMM_WORLD_SIZE", 1}}), "")
      << "mpirun in a job";
  EXPECT_EQ(singletons(1, {{"SLURM_STEP_NUM_TASKS", 4}, {"SLURM_PTY_PORT", 40000}}), "") << "srun --pty";
}

}  // namespace
}  // namespace gridgemm::detail
