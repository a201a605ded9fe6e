#include "api/file_jobs.hpp"
#include "library/arguments.hpp"

namespace gridgemm {

using detail::Inside;

namespace {

Outcome run_job(const Context& context, const FileProduct& product, const Observer& observer,
                decltype(detail::multiply_files) job) {
  detail::Session& session = Inside::of(context);
  Outcome outcome = session.call([&] {
    session.agree([&] { return detail::describe(product); }, [] {});
    session.release();
    return job(session.context(), product, observer);
  });
  if (observer.finished) observer.finished(outcome);
  return outcome;
}

}  // namespace

Matrix read(const Context& context, const std::string& name, const ReadOptions& options) {
  detail::Session& session = Inside::of(context);
  return session.call([&] {
    session.agree([&] { return fmt::format("read({})", name); }, [] {});
    const auto file = detail::open_input(session.context(), name);
    const detail::Store::Header header = file->header();
    const Type type = options.type.value_or(header.type);
    detail::Distribution layout;
    session.agree(
        [&] { return fmt::format("read({}, {})", detail::name(type), detail::describe(options.layout)); },
        [&] {
          layout = detail::distribution_of(options.layout, header.rows, header.cols, type, context.workers());
        });
    file->read_as(type);
    const detail::Matrix matrix =
        session.allocate({layout, detail::Residence::device, options.layout.order}, type);
    session.products().copy(detail::Matrix::in_store(file, layout), matrix);
    return Inside::matrix(context, matrix);
  });
}

void write(const Matrix& matrix, const std::string& name, const WriteOptions& options) {
  detail::Session& session = Inside::session_of(matrix);
  session.call([&] {
    session.agree(
        [&] { return fmt::format("write({}, {}, {})", detail::describe(matrix), name, options.overwrite); },
        [] {});
    session.settle();
    const auto file = detail::OutputMatrix::create(session.context().comm(), name,
                                                   detail::Folding::of({matrix.rows(), matrix.cols()}),
                                                   matrix.type(), {options.overwrite});
    const detail::Matrix& source = Inside::of(matrix);
    session.with_room(
        [&] { session.products().copy(source, detail::Matrix::in_store(file, source.layout())); });
    file->commit(provenance(session.context()));
  });
}

Outcome gemm(const Context& context, const FileProduct& product, const Observer& observer) {
  Outcome outcome = run_job(context, product, observer, detail::multiply_files);
  if (outcome.verdict) detail::require_ok(*outcome.verdict, ", so nothing was written");
  return outcome;
}

Outcome verify(const Context& context, const FileProduct& product, const Observer& observer) {
  return run_job(context, product, observer, detail::verify_files);
}

}  // namespace gridgemm
