// Every rank runs every test. GRIDGEMM_TEST_BACKEND, _TRANSPORT and _DEVICES choose the workers.

#include <gtest/gtest.h>

#include <cstdio>
#include <sstream>

#include "core/error.hpp"
#include "tests/mpi/label.hpp"
#include "tests/mpi/support.hpp"

namespace gridgemm::detail {
namespace {

std::string setting(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets variables
  return text == nullptr ? "" : text;
}

Context* shared_context = nullptr;

/// A rank that has failed may have left others waiting for it.
class AbortOnFailure : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::fprintf(stderr, "%s:%d: %s\n", result.file_name(), result.line_number(), result.message());
    std::fflush(nullptr);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
};

/// False if a label names no suite, whose tests would then be left out silently.
bool select_gpu_tests() {
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  std::string filter;
  for (const std::string& labelled : GpuLabel::suites()) {
    const std::size_t before = filter.size();
    for (int i = 0; i < all.total_test_suite_count(); ++i) {
      const std::string name = all.GetTestSuite(i)->name();
      if (name == labelled || name.ends_with("/" + labelled)) filter += name + ".*:";
    }
    if (filter.size() > before) continue;
    std::fprintf(stderr, "no suite is called %s\n", labelled.c_str());
    return false;
  }
  GTEST_FLAG_SET(filter, filter);
  return true;
}

int run_tests() {
  constexpr int skipped = 77;
  std::optional<Context> context;
  // Tests make memory short by reserving from the budgets. That takes nothing from what is free, so it needs
  // caps.
  Options options = test_options();
  options.memory = 4 * GiB;
  options.host_memory = GiB;
  try {
    shared_context = &context.emplace(MPI_COMM_WORLD, options);
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return error.status() == Status::bad_input && setting("GRIDGEMM_REQUIRE_GPU").empty() ? skipped : 1;
  }
  // Aborting NCCL makes the other ranks fail too, and they may end the job before this one is heard.
  const auto first_cause = context->team().on_lone_error([&](const std::exception& error) {
    if (context->comm().size() > 1)
      std::fprintf(stderr, "rank %d: %s\n", context->comm().rank(), error.what());
  });
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  if (context->comm().rank() != 0) delete listeners.Release(listeners.default_result_printer());
  if (context->comm().size() > 1) listeners.Append(new AbortOnFailure);
  return RUN_ALL_TESTS();
}

}  // namespace

Options test_options() {
  Options options{.backend =
                      setting("GRIDGEMM_TEST_BACKEND") == "cuda" ? BackendKind::cuda : BackendKind::cpu};
  if (const std::string transport = setting("GRIDGEMM_TEST_TRANSPORT"); !transport.empty()) {
    options.transport = transport == "nccl" ? TransportKind::nccl : TransportKind::mpi;
  }
  std::istringstream devices(setting("GRIDGEMM_TEST_DEVICES"));
  for (std::string device; std::getline(devices, device, ',');) options.devices.push_back(std::stoi(device));
  return options;
}

Context& test_context() { return *shared_context; }

}  // namespace gridgemm::detail

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  testing::InitGoogleTest(&argc, argv);
  const bool selected = argc == 1 || (argc == 2 && argv[1] == std::string_view("--label=gpu") &&
                                      gridgemm::detail::select_gpu_tests());
  const int status = selected ? gridgemm::detail::run_tests() : 2;
  MPI_Finalize();
  return status;
}
