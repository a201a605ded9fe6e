#include "files/shape_rules.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

using File = std::shared_ptr<InputMatrix>;

std::string describe(const File& file) {
  return fmt::format("{} is {}", file->name(), format_extents(shown(*file)));
}

Error misfit(const std::string& one, const std::string& other, const std::string& rule) {
  return bad_input("the shapes do not fit: {}, and {}; {}", one, other, rule);
}

/// A or B.
struct Factor {
  File file;
  Op op = Op::n;

  [[nodiscard]] bool vector() const { return file->extents().size() == 1; }
  [[nodiscard]] bool turned() const { return op != Op::n && !vector(); }

  /// A vector is a row on the left, and a column on the right.
  [[nodiscard]] Paging stored(bool left) const {
    const Extents extents = meant(*file);
    if (extents.empty()) throw bad_input("{}; give a factor as --alpha", detail::describe(file));
    if (vector()) return left ? Paging{{}, 1, extents[0]} : Paging{{}, extents[0], 1};
    return {extents.size() == 3 ? std::optional(extents[0]) : std::nullopt, extents.end()[-2],
            extents.back()};
  }

  [[nodiscard]] Paging pages(bool left) const {
    const Paging pages = stored(left);
    return turned() ? Paging{pages.batch, pages.cols, pages.rows} : pages;
  }

  [[nodiscard]] Stack apply(Stack stack) const {
    if (vector() && op == Op::c) stack.matrix = stack.matrix.conjugated();
    return turned() ? stack.with(op) : stack;
  }

  [[nodiscard]] std::string describe() const {
    if (!turned()) return detail::describe(file);
    Extents extents = shown(*file);
    const auto rows = file->origin().order == Order::column_major ? extents.begin() : extents.end() - 2;
    std::iter_swap(rows, rows + 1);
    return fmt::format("{} ({} after op {})", detail::describe(file), format_extents(extents), name(op));
  }
};

Stack stack_of(const File& file, const Paging& pages, bool abreast = false) {
  const Orientation orientation(meant(*file), file->origin().order, pages, abreast);
  file->fold(orientation.folding().rows, orientation.folding().cols);
  return orientation.stack(file, file->header().type);
}

/// Whether a result that exists has those extents. A column-major producer may add or drop axes of 1.
bool has_extents(const InputMatrix& file, Extents wanted) {
  Extents found = meant(file);
  if (file.origin().order == Order::column_major) {
    std::erase(found, 1);
    std::erase(wanted, 1);
  }
  return found == wanted;
}

/// The product before any mask or reduction.
class Fitting {
 public:
  Fitting(const Datasets& datasets, const FileProduct& job)
      : datasets_(datasets), a_{datasets.a, job.op_a}, b_{datasets.b, job.op_b}, product_(a_.pages(true)) {
    k_ = product_.cols;
    batch_from_ = a_.describe();
    if (b_.file) fit_b();
    if (datasets.inner) fit_inner();
    if (double(product_.count()) * double(product_.rows) * double(product_.cols) > 0x1p56)
      throw bad_input("the product is {}, which is too large", format_extents(extents(product_)));
  }

  [[nodiscard]] const Factor& a() const { return a_; }
  [[nodiscard]] const Factor& b() const { return b_; }
  [[nodiscard]] const Paging& product() const { return product_; }
  [[nodiscard]] const Paging& weights() const { return weights_; }

  /// Without the axes that vectors drop.
  [[nodiscard]] Extents extents(const Paging& pages, bool with_rows = true) const {
    Extents extents;
    if (pages.batch) extents.push_back(*pages.batch);
    if (with_rows && !a_.vector()) extents.push_back(pages.rows);
    if (!b_.file || !b_.vector()) extents.push_back(pages.cols);
    return extents;
  }

  /// The first reading of --c's shape that fits.
  [[nodiscard]] Paging addend() const {
    const Extents found = meant(*datasets_.c);
    const auto [batch, m, n] = product_;
    const std::optional<Index> one = batch ? std::optional<Index>(1) : std::nullopt;
    for (const auto& pages : {product_, Paging{{}, m, n}, Paging{one, m, n}}) {
      if (found == extents(pages)) return pages;
    }
    if (found == Extents{m} || found == Extents{m, 1}) return {{}, m, 1};
    if (batch && (found == Extents{*batch, m, 1} || found == Extents{1, m, 1})) return {found[0], m, 1};
    // MATLAB and its like have no vectors.
    if (extents(product_).size() == 1 && has_extents(*datasets_.c, extents(product_))) return product_;
    throw misfit(describe(datasets_.c), "the product is " + format_extents(extents(product_)),
                 format_message("--c needs that shape, or that of one page, or to be a column of {}", m));
  }

  void require_mask() const {
    const Extents found = meant(*datasets_.rows);
    const Index m = product_.rows;
    if (a_.vector()) throw misfit(describe(datasets_.rows), a_.describe(), "a vector has no rows to choose");
    if (found != Extents{m} && found != Extents{m, 1} && found != Extents{1, m}) {
      throw misfit(describe(datasets_.rows), a_.describe(),
                   format_message("--rows needs one entry for each of op(A)'s {} rows", m));
    }
  }

 private:
  void fit_b() {
    const Paging b = b_.pages(false);
    if (b.rows != k_) {
      throw misfit(a_.describe(), b_.describe(), "op(A) needs as many columns as op(B) has rows" + hint(b));
    }
    product_.cols = b.cols;
    fit_batch(b, b_.describe());
  }

  [[nodiscard]] std::string hint(const Paging& b) const {
    const auto unmarked = [](const Factor& x) {
      return x.file->origin().producer.empty() && x.file->origin().order == Order::row_major;
    };
    if (product_.batch && meant(*b_.file) == Extents{*product_.batch, k_}) {
      const bool pages_last = b_.file->origin().order == Order::column_major;
      return fmt::format(
          ". To give each page a vector, save B with the shape ({})",
          fmt::join(pages_last ? Extents{k_, 1, *product_.batch} : Extents{*product_.batch, k_, 1}, ", "));
    }
    if ((unmarked(a_) || unmarked(b_)) &&
        (unmarked(a_) ? product_.rows : k_) == (unmarked(b_) ? b.cols : b.rows))
      return with_option_names(". If Fortran, Armadillo or HDF5.jl saved them, give --column-major");
    return "";
  }

  void fit_inner() {
    const Extents found = meant(*datasets_.inner);
    weights_ = {{}, 1, k_};
    if (found.size() == 2 && found[1] == k_) {
      // MATLAB and its like have no vectors, so one row stands for one.
      if (found[0] != 1 || datasets_.inner->origin().order == Order::row_major) weights_.batch = found[0];
    } else if (found != Extents{k_} && found != Extents{k_, 1}) {
      throw misfit(
          describe(datasets_.inner), a_.describe(),
          format_message("--inner needs a weight for each of op(A)'s {0} columns, as ({0}) or (batch, {0})",
                         k_));
    }
    fit_batch(weights_, describe(datasets_.inner));
  }

  void fit_batch(const Paging& more, const std::string& described) {
    if (!more.batch) return;
    if (product_.count() == 1) {
      product_.batch = more.batch;
      batch_from_ = described;
    } else if (more.batch != 1 && more.batch != product_.batch) {
      throw misfit(batch_from_, described, "the numbers of pages must be equal, or 1");
    }
  }

  const Datasets& datasets_;
  Factor a_;
  Factor b_;
  Paging product_;
  Paging weights_;
  Index k_ = 0;
  std::string batch_from_;  ///< the operand that gave the number of pages
};

std::string extents_in_words(const Datasets& datasets) {
  std::string text;
  for (const File& file : {datasets.a, datasets.b, datasets.c}) {
    if (file) text += (text.empty() ? "" : " and ") + format_extents(shown(*file));
  }
  return text;
}

}  // namespace

FileBatch broadcast(const Datasets& datasets, const FileProduct& job, const Convention& convention,
                    const std::string& member, RowMasks& masks) {
  const Fitting fitting(datasets, job);
  const Factor& a = fitting.a();
  const Factor& b = fitting.b();
  const bool reduces = job.reduce != Reduction::none;
  Paging result = fitting.product();
  // One matrix times a stack of columns is one product, if the columns stand side by side. Members of a
  // group may share a dataset, which all must fold alike.
  const bool abreast = result.cols == 1 && result.count() > 1 && a.pages(true).count() == 1 &&
                       !datasets.inner && !datasets.rows && !reduces && member.empty();

  Batch batch{.a = a.apply(stack_of(a.file, a.stored(true))),
              .alpha = job.alpha,
              .beta = job.beta,
              .reduce = job.reduce};
  if (b.file) batch.b = b.apply(stack_of(b.file, b.stored(false), abreast && !b.turned()));
  if (datasets.inner) batch.inner = stack_of(datasets.inner, fitting.weights());
  if (datasets.c) {
    const Paging addend = fitting.addend();
    if (job.beta != 0.0) batch.c = stack_of(datasets.c, addend, abreast);
  }
  if (datasets.rows) {
    fitting.require_mask();
    batch.rows = masks.kept(*datasets.rows, result.rows);
    result.rows = std::ssize(*batch.rows);
  }
  if (reduces) result.rows = 1;

  const Extents extents = fitting.extents(result, !reduces);
  const bool has_columns = !b.file || !b.vector();
  const Orientation orientation(padded_for(convention, extents, has_columns), convention.order, result,
                                abreast);
  const NewDataset output{member, orientation.folding(), result_type(batch.type(), job.reduce)};
  if (!datasets.result) {
    batch.result = orientation.stack(nullptr, output.type);
  } else if (has_extents(*datasets.result, extents)) {
    batch.result = stack_of(datasets.result, result, abreast);
  } else {
    throw bad_input("the shapes do not fit: {}, but the product is {}", describe(datasets.result),
                    format_extents(extents));
  }
  const bool by_columns = convention.order == Order::column_major;
  return {batch, output, orientation, extents_in_words(datasets) + (by_columns ? ", into column-major" : "")};
}

}  // namespace gridgemm::detail
