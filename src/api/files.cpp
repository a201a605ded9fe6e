#include <mutex>

#include "api/arguments.hpp"
#include "driver/copy.hpp"
#include "driver/job.hpp"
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
  detail::Context& inside = Inside::of(context);
  Outcome outcome = inside.call([&] {
    inside.agree([&] { return detail::describe(product); }, [] {});
    inside.release();
    inside.update_caps();
    return job(inside, product, observer);
  });
  if (observer.finished) observer.finished(outcome);
  return outcome;
}

}  // namespace

Matrix read(const Context& context, const std::string& name, const ReadOptions& options) {
  const std::lock_guard lock(hdf5_mutex);
  detail::Context& inside = Inside::of(context);
  return inside.call([&] {
    inside.agree(
        [&] {
          return fmt::format("read({}, {}, {}, {})", name, options.column_major, options.row_major,
                             options.type.has_value());
        },
        [] {});
    const auto file = detail::InputMatrix::open(
        inside.comm(), name,
        reading_for(inside, options.column_major, options.row_major, options.type.has_value()));
    const Type type = options.type.value_or(file->header().type);
    const bool turns = file->origin().order == Order::column_major && file->extents().size() > 1;
    const Index rows = turns ? file->header().cols : file->header().rows;
    const Index cols = turns ? file->header().rows : file->header().cols;
    detail::Distribution layout;
    inside.agree(
        [&] { return fmt::format("read({}, {})", detail::name(type), detail::describe(options.layout)); },
        [&] { layout = detail::distribution_of(options.layout, rows, cols, type, context.workers()); });
    file->read_as(type);
    const detail::Matrix matrix =
        inside.allocate({layout, detail::Residence::device, options.layout.order}, type);
    const detail::Matrix stored = detail::Matrix::in_store(file, {}).with(turns ? Op::t : Op::n);
    copy_matrix(inside, stored.laid_out(layout), matrix);
    return Inside::matrix(context, matrix, options.layout);
  });
}

void write(const Matrix& matrix, const std::string& name, const WriteOptions& options) {
  const std::lock_guard lock(hdf5_mutex);
  detail::Context& inside = Inside::context_of(matrix);
  inside.call([&] {
    inside.agree(
        [&] {
          return fmt::format("write({}, {}, {}, {}, {})", detail::describe(matrix), name, options.overwrite,
                             options.column_major, options.compress);
        },
        [] {});
    inside.requests().wait_until_idle();
    const detail::Communicator& comm = inside.comm();
    const auto convention = detail::Convention::of_output(comm, name, options.column_major);
    const auto orientation = detail::Orientation::of_output({matrix.rows(), matrix.cols()}, convention);
    const auto file = detail::OutputMatrix::create(comm, name, orientation.folding(), matrix.type(),
                                                   {options.overwrite, options.compress, convention});
    const detail::Matrix& source = Inside::of(matrix);
    const detail::Matrix stored = orientation.stack(file, matrix.type()).matrix.laid_out(source.layout());
    inside.with_room([&] { copy_matrix(inside, source, stored); });
    file->commit(provenance(inside));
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
