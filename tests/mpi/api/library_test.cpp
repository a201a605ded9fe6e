// The public C++ API, on all ranks together and on each rank alone.

#include <unistd.h>

#include <filesystem>

#include "tests/mpi/api/fixture.hpp"
#include "tests/mpi/label.hpp"

namespace gridgemm {
namespace {

const GpuLabel library_label{"LibraryTest"};

INSTANTIATE_TEST_SUITE_P(Ranks, LibraryTest, testing::Bool(),
                         [](const auto& test) { return test.param ? "Alone" : "Together"; });

TEST_P(LibraryTest, MultipliesViewsInAnyLayoutsAndMemories) {
  for (int trial = 0; trial < (GetParam() ? 40 : 16); ++trial) {
    SCOPED_TRACE(trial);
    type = random.type();
    const auto [m, n, k] = Shape{random.extent(30), random.extent(30), random.extent(30)};
    const Dense a = integers(m, k);
    const Dense b = integers(k, n);
    Dense c = integers(m + 3, n + 2);
    const Dense factors = integers(1, 2);
    const Matrix left = any_view(a);
    const Matrix right = any_view(b);
    const Matrix whole = anywhere(c);
    const Matrix result = whole.sub(2, 1, m, n);
    const GemmOptions options{.math = trial % 5 == 0 ? Math::reproducible : Math::native,
                              .check = trial % 4 != 3};
    const Outcome outcome =
        random.coin() ? gemm(factors(0, 0), left, right, factors(0, 1), result, options)
                      : gemm_async(factors(0, 0), left, right, factors(0, 1), result, options).wait();
    EXPECT_EQ(outcome.verdict.has_value(), options.check);
    const Dense product = times(a, b);
    for (Index i = 0; i < m; ++i) {
      for (Index j = 0; j < n; ++j)
        c(i + 2, j + 1) = factors(0, 0) * product(i, j) + factors(0, 1) * c(i + 2, j + 1);
    }
    ASSERT_EQ(values_of(whole), c);
  }
}

TEST_P(LibraryTest, RequestsThatDependOnEachOtherRunInOrder) {
  constexpr Index n = 12;
  std::vector<Dense> values;
  std::vector<Matrix> matrices;
  for (int i = 0; i < 30; ++i) matrices.push_back(owned(values.emplace_back(integers(n, n))));
  std::vector<Request> requests;
  const auto add = [&](int a, int b, int c) {
    requests.push_back(gemm_async(1, matrices[a], matrices[b], -1, matrices[c]));
    values[c] = reference(1, values[a], values[b], -1, values[c]);
  };
  for (int c = 10; c < 30; ++c) add(c % 10, (c + 1) % 10, c);  // more than can run at once
  add(29, 28, 27);                                             // reads a result
  add(2, 3, 29);                                               // overwrites an operand
  add(4, 5, 29);                                               // adds to a result
  EXPECT_TRUE(requests.back().wait().verdict->ok);
  for (int i = 26; i < 30; ++i) EXPECT_EQ(values_of(matrices[i]), values[i]) << i;
  for (const Request& request : requests) EXPECT_TRUE(request.wait().verdict->ok);
  EXPECT_EQ(values_of(matrices[10]), values[10]);
}

TEST_P(LibraryTest, AResultThatIsWrongFailsItsRequestEachTime) {
  if (context.backend() == BackendKind::cuda || context.workers() > 1)
    GTEST_SKIP() << "only one CPU worker lets a test spoil a product between its GEMM and its check";
  // The NaN in the old C makes wait() look at the result again.
  Dense old = integers(20, 20);
  old(0, 0) = std::numeric_limits<double>::quiet_NaN();
  const Matrix b = owned(integers(20, 20));
  const Matrix c = owned(old);
  const Matrix other(context, 20, 20, type);
  const Request request = gemm_async(1, owned(integers(20, 20)), b, 1, c);
  gemm(1, b, b, 0, other);  // which runs after it
  static_cast<double*>(c.parts()[0].array.data)[21] += 1;
  for (int time = 0; time < 2; ++time)
    EXPECT_THAT(refusal([&] { request.wait(); }, Status::check_failed), HasSubstr("entry (1, 1)"));
  EXPECT_TRUE(gemm(1, b, b, 0, c).verdict->ok);
}

TEST_P(LibraryTest, VerifiesAndPassesNanOn) {
  Dense a = integers(20, 30);
  const Dense b = integers(30, 10);
  Dense c = times(a, b);
  EXPECT_TRUE(verify(1, anywhere(a), anywhere(b), 0, anywhere(c), anywhere(c)).ok);
  const Matrix old = anywhere(c);
  c(4, 5) += 1e-6;
  EXPECT_THAT(verify(2, anywhere(a), anywhere(b), -1, old, anywhere(c)).fault, HasSubstr("entry (4, 5)"));

  a(3, 3) = std::numeric_limits<double>::quiet_NaN();
  const Matrix sum = owned(times(integers(20, 1), integers(1, 10)));
  EXPECT_TRUE(gemm(1, owned(a), owned(b), 1, sum).verdict->ok);
  EXPECT_TRUE(std::isnan(values_of(sum)(3, 0).real()));
}

TEST_P(LibraryTest, UpdatesOnePartOfAMatrixFromOthers) {
  Dense values = integers(20, 20);
  const Matrix whole = owned(values, {.tile_rows = 3, .tile_cols = 3});
  const Matrix left = whole.sub(5, 0, 15, 5);
  const Matrix top = whole.sub(0, 5, 5, 15);
  EXPECT_THAT(refusal([&] { gemm(-1, left, top, 1, whole.sub(5, 4, 15, 15)); }), HasSubstr("overlaps a"));
  EXPECT_THAT(refusal([&] { gemm(-1, left, top, 1, whole.sub(4, 5, 15, 15)); }), HasSubstr("overlaps b"));
  EXPECT_THAT(refusal([&] { redistribute(whole.with(Op::t), whole); }), HasSubstr("overlaps"));
  gemm(-1, left, top, 1, whole.sub(5, 5, 15, 15));
  for (Index at = 0; at < Index{15} * 15; ++at) {
    for (Index l = 0; l < 5; ++l)
      values(5 + at / 15, 5 + at % 15) -= values(5 + at / 15, l) * values(l, 5 + at % 15);
  }
  EXPECT_EQ(values_of(whole), values);
}

TEST_P(LibraryTest, RefusesBadArgumentsAndGoesOn) {
  const Matrix a(context, 4, 5, Type::f64);
  const Matrix b(context, 5, 6, Type::f64);
  const Matrix c(context, 4, 6, Type::f64);
  const Layout first{.grid_rows = 1, .grid_cols = 1};
  std::array<double, 32> room{};
  const auto wrap = [&](void* data, Index ld) { Matrix::wrap(context, 4, 5, type, first, {{data, ld}}); };
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { gemm(1, b, a, 0, c); }, "a is 5x6, and b is 4x5"},
      {[&] { gemm(1, a, b, 0, c.with(Op::t)); }, "c is 6x4, and should be 4x6"},
      {[&] { gemm(1, Matrix(context, 4, 5, Type::f32), b, 0, c); }, "a is in f32"},
      {[&] {
         gemm({0, 1}, a, b, 0, c);
       },
       "complex alpha"},
      {[&] { gemm(1, a, b, 0, c, {.math = Math::tf32}); }, "for f32"},
      {[&] { gemm(1, a, b, 0, c, {.math = Math::native, .tolerance = 1e-9}); }, "`tolerance` needs"},
      {[&] { (void)verify(1, a, b, 0, c, c, Math::fast, -1); }, "`tolerance` must be"},
      {[&] { gemm(1, a, b, 0, c, {.streams = std::vector<void*>(9)}); }, "9 streams"},
      {[&] { gemm(1, Matrix(Context(comm, detail::test_options()), 4, 5, type), b, 0, c); },
       "another context"},
      {[&] { redistribute(Matrix(context, 2, 2, Type::c64), Matrix(context, 2, 2, Type::c64).with(Op::c)); },
       "conjugated"},
      {[&] { Matrix(context, -1, 1, type); }, "-1x1"},
      {[&] { Matrix(context, 1 << 20, 1 << 24, type); }, "out of memory"},
      {[&] { Matrix(context, 1, 1, type, {.grid_rows = 100}); }, "100x0"},
      {[&] { Matrix(context, 1, 1, type, {.tile_rows = 0}); }, "0x128"},
      {[&] { Matrix(context, 1, 1, type, {.source_col = 100}); }, "(0, 100)"},
      {[&] { wrap(nullptr, 0); }, "no array"},
      {[&] { wrap(room.data(), 3); }, "leading dimension is 3"},
      {[&] { wrap(reinterpret_cast<char*>(room.data()) + 4, 0); }, "not aligned"},
      {[&] { (void)read(context, "/no/such/file.h5"); }, "/no/such/file.h5"},
      {[&] { Context(MPI_COMM_NULL); }, "communicator"}};
  for (const auto& [call, cause] : cases) EXPECT_THAT(refusal(call), HasSubstr(cause));
  EXPECT_THROW((void)a.sub(1, 0, 4, 5), Error);
  if (const int rank = detail::test_context().comm().rank();
      !GetParam() && detail::test_context().comm().size() > 1) {
    EXPECT_THAT(refusal([&] { gemm(rank, a, b, 0, c); }), HasSubstr("on rank 0"));
    EXPECT_THAT(refusal([&] { gemm(1, a, b, 0, c, {.tolerance = 1e-9 * (1 + rank)}); }),
                HasSubstr("on rank 0"));
    const std::string mine = "/no/such/" + std::to_string(rank);
    EXPECT_THAT(refusal([&] { (void)read(context, mine); }), HasSubstr("on rank 0"));
    EXPECT_THAT(refusal([&] { write(a, mine); }), HasSubstr("on rank 0"));
    EXPECT_THAT(refusal([&] { gemm(context, {.check = rank == 0}); }), HasSubstr("on rank 0"));
    EXPECT_THAT(refusal([&] { Context(comm, {.backend = BackendKind(rank % 2 * 2)}); }),
                HasSubstr("`backend`"));
    EXPECT_THAT(refusal([&] { Context(comm, {.memory = rank}); }), HasSubstr("must be positive"));
  }
  EXPECT_TRUE(gemm(1, a, b, 0, c).verdict->ok);
}

TEST_P(LibraryTest, FollowsATolerance) {
  const Dense a = integers(20, 300);
  const Dense b = integers(300, 10);
  const Matrix left = owned(a);
  const Matrix right = owned(b);
  const Matrix c(context, 20, 10, type);
  // The native product keeps the first, and only residues keep the second.
  EXPECT_EQ(gemm(1, left, right, 0, c, {.tolerance = 1e-9}).math, "native");
  EXPECT_EQ(gemm(1, left, right, 0, c, {.tolerance = 1e-15}).math, "fast");
  EXPECT_EQ(gemm(1, left, right, 0, c).math, "native");
  Dense result = times(a, b);
  result(3, 4) += 1e-7;
  EXPECT_TRUE(verify(1, left, right, 0, c, owned(result), Math::fast, 1e-9).ok);
  EXPECT_FALSE(verify(1, left, right, 0, c, owned(result), Math::fast, 1e-14).ok);
}

TEST_P(LibraryTest, ResiduesLeaveRoomForTheChecksCopyOfC) {
  const Layout first{.grid_rows = 1, .grid_cols = 1};
  const Dense a = integers(256, 256);
  for (const Index spare : {900 * detail::KiB, 2 * detail::MiB}) {
    Options options = detail::test_options();
    options.memory = 1536 * detail::KiB + spare;
    context = Context(comm, options);
    const Matrix c = owned(a, first);
    EXPECT_TRUE(gemm(1, owned(a, first), owned(a, first), 1, c, {.math = Math::reproducible}).verdict->ok);
  }
}

TEST_P(LibraryTest, PlansWithinWhatItsMatricesLeaveOfTheCap) {
  Options options = detail::test_options();
  options.memory = 4 * detail::MiB;
  context = Context(comm, options);
  const Dense a = integers(100, 120);
  const Dense b = integers(120, 90);
  const Matrix c(context, 100, 90, type);
  const Matrix left = owned(a, {.tile_rows = 5, .tile_cols = 7});
  const Matrix right = owned(b);
  gemm(1, left, right, 0, c, {.math = Math::reproducible});
  const Matrix ballast(context, 400, Index{1024} * context.workers(), type, {.grid_rows = 1});
  EXPECT_LE(gemm(1, left, right, 1, c, {.math = Math::reproducible}).memory.peak, *options.memory);
  context.release();
  EXPECT_EQ(values_of(c), reference(2, a, b, 0, a));
}

TEST_P(LibraryTest, LeavesCAsItWasWhenTheCheckHasNoRoom) {
  constexpr Index n = 128;
  Options options = detail::test_options();
  options.memory = n * n * 8 + 12 * detail::KiB;  // for the old C and the check, but not for staging
  options.host_memory = 8 * detail::KiB;
  const Context tight(comm, options);
  const Layout first{.grid_rows = 1, .grid_cols = 1};
  Dense values = integers(n, n);
  const std::array owners{owned(values, first), owned(values, first), owned(values, first)};
  const auto lent = [&](int i) {
    return Matrix::wrap(tight, n, n, type, first, {owners.at(i).parts()[0].array});
  };
  redistribute(owned({{std::numeric_limits<double>::quiet_NaN()}}), owners[0].sub(0, 0, 1, 1));
  EXPECT_THAT(refusal([&] { gemm(1, lent(0), lent(1), 1, lent(2)); }), HasSubstr("memory"));
  EXPECT_EQ(values_of(owners[2]), values);
}

TEST_P(LibraryTest, WritesAndReadsFiles) {
  const detail::Communicator ranks = detail::Communicator::duplicate(comm);
  const std::string file =
      ranks.broadcast(testing::TempDir() + "library-" + std::to_string(getpid()) + ".h5");
  type = Type::c64;
  const Dense a = integers(23, 17);
  const Dense b = integers(17, 9);
  write(any_view(a), file + ":A");
  write(on_host(b, any_layout()), file + ":B");
  EXPECT_THAT(refusal([&] { write(owned(a), file + ":B"); }), HasSubstr("already exists"));
  EXPECT_EQ(values_of(read(context, file + ":A", {.layout = any_layout()})), a);

  const FileProduct product{.a = file + ":A", .b = file + ":B", .result = file + ":C"};
  EXPECT_TRUE(gemm(context, product).verdict->ok);
  type = Type::c128;
  EXPECT_EQ(values_of(read(context, file + ":C", {.type = type})), times(a, b));
  write(owned(integers(23, 9)), file + ":C", {.overwrite = true});
  EXPECT_FALSE(verify(context, product).verdict->ok);
  ranks.barrier();
  std::filesystem::remove(file);
}

}  // namespace
}  // namespace gridgemm
