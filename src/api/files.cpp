#include <mutex>

#include "api/arguments.hpp"
#include "files/inputs.hpp"
#include "files/jobs.hpp"

namespace gridgemm {

using detail::Inside;

namespace {

/// HDF5 takes one thread at a time in the whole process. An observer may make a call of its own.
std::recursive_mutex hdf5_mutex;

Outcome run_job(const Context& context, const FileProduct& product, const Observer& observer,
                decltype(detail::multiply_files) job) {
  const std::lock_guard lock(hdf5_mutex);
  detail::Session& session = Inside::of(context);
  Outcome outcome = session.call([&] {
    session.agree([&] { return detail::describe(product); }, [] {});
    session.release();
    session.context().update_caps();
    return job(session.context(), product, observer);
  });
  if (observer.finished) observer.finished(outcome);
  return outcome;
}

}  // namespace

Matrix read(const Context& context, const std::string& name, const ReadOptions& options) {
  const std::lock_guard lock(hdf5_mutex);
  detail::Session& session = Inside::of(context);
  return session.call([&] {
    session.agree(
        [&] {
          return fmt::format("read({}, {}, {}, {})", name, options.column_major, options.row_major,
                             options.type.has_value());
        },
        [] {});
    const auto file = detail::InputMatrix::open(
        session.context().comm(), name,
        reading_for(session.context(), options.column_major, options.row_major, options.type.has_value()));
    const Type type = options.type.value_or(file->header().type);
    const bool turns = file->origin().order == Order::column_major && file->extents().size() > 1;
    const Index rows = turns ? file->header().cols : file->header().rows;
    const Index cols = turns ? file->header().rows : file->header().cols;
    detail::Distribution layout;
    session.agree(
        [&] { return fmt::format("read({}, {})", detail::name(type), detail::describe(options.layout)); },
        [&] { layout = detail::distribution_of(options.layout, rows, cols, type, context.workers()); });
    file->read_as(type);
    const detail::Matrix matrix =
        session.allocate({layout, detail::Residence::device, options.layout.order}, type);
    const detail::Matrix stored = detail::Matrix::in_store(file, {}).with(turns ? Op::t : Op::n);
    session.products().copy(stored.laid_out(layout), matrix);
    return Inside::matrix(context, matrix);
  });
}

void write(const Matrix& matrix, const std::string& name, const WriteOptions& options) {
  const std::lock_guard lock(hdf5_mutex);
  detail::Session& session = Inside::session_of(matrix);
  session.call([&] {
    session.agree(
        [&] {
          return fmt::format("write({}, {}, {}, {}, {})", detail::describe(matrix), name, options.overwrite,
                             options.column_major, options.compress);
        },
        [] {});
    session.wait_until_idle();
    const detail::Communicator& comm = session.context().comm();
    const auto convention = detail::Convention::of_output(comm, name, options.column_major);
    const auto orientation = detail::Orientation::of_output({matrix.rows(), matrix.cols()}, convention);
    const auto file = detail::OutputMatrix::create(comm, name, orientation.folding(), matrix.type(),
                                                   {options.overwrite, options.compress, convention});
    const detail::Matrix& source = Inside::of(matrix);
    const detail::Matrix stored = orientation.stack(file, matrix.type()).matrix.laid_out(source.layout());
    session.with_room([&] { session.products().copy(source, stored); });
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
