#include "files/file_batch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

using File = std::shared_ptr<InputMatrix>;

std::string describe(const File& file) {
  return fmt::format("{} is {}", file->name(), format_extents(shown(*file)));
}

/// A dataset has one axis of pages at most.
Paging paging(const StackShape& stack) {
  return {stack.batch.empty() ? std::nullopt : std::optional(stack.batch.back()), stack.rows, stack.cols};
}

/// A or B.
struct Factor {
  File file;
  Op op = Op::n;

  [[nodiscard]] bool vector() const { return file->extents().size() == 1; }
  [[nodiscard]] bool turned() const { return op != Op::n && file->extents().size() > 1; }

  /// After its op.
  [[nodiscard]] Extents extents() const {
    Extents extents = meant(*file);
    if (turned()) std::iter_swap(extents.end() - 2, extents.end() - 1);
    return extents;
  }

  [[nodiscard]] Paging stored(const StackShape& after_op) const {
    Paging pages = paging(after_op);
    if (turned()) std::swap(pages.rows, pages.cols);
    return pages;
  }

  [[nodiscard]] bool unmarked() const {
    return file->origin().producer.empty() && file->origin().order == Order::row_major;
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

/// Why a's columns may not be b's rows.
std::string hint(const Factor& a, const Factor& b) {
  const Extents x = a.extents();
  const Extents y = b.extents();
  if (x.size() == 3 && meant(*b.file) == Extents{x[0], x[2]}) {
    const bool pages_last = b.file->origin().order == Order::column_major;
    return fmt::format(". To give each page a vector, save B with the shape ({})",
                       fmt::join(pages_last ? Extents{x[2], 1, x[0]} : Extents{x[0], x[2], 1}, ", "));
  }
  const Index columns = !a.unmarked() ? x.back() : a.vector() ? 1 : x.end()[-2];
  const Index rows = b.vector() ? (b.unmarked() ? 1 : y[0]) : y.end()[b.unmarked() ? -1 : -2];
  if ((a.unmarked() || b.unmarked()) && columns == rows)
    return with_option_names(". If Fortran, Armadillo or HDF5.jl saved them, give --column-major");
  return "";
}

ProductShape fit(const Datasets& datasets, const Factor& a, const Factor& b) {
  const Wording wording{
      [&](const std::string& name) {
        if (name == "a" || name == "b") return (name == "a" ? a : b).describe();
        return describe(name == "c" ? datasets.c : name == "inner" ? datasets.inner : datasets.rows);
      },
      [&] { return hint(a, b); }};
  Arguments<Extents> arrays{a.extents()};
  if (b.file) arrays.b = b.extents();
  if (datasets.ends_of_chain) arrays.b.value().front() = arrays.a.back();
  // MATLAB and its like have no vectors, so a row or a column stands for one.
  if (const File& inner = datasets.inner) {
    Extents& weights = arrays.inner.emplace(meant(*inner));
    if (inner->origin().order == Order::column_major && weights.size() == 2 && weights[0] == 1)
      weights = {weights[1]};
    if (weights.size() > 2)
      throw bad_input("{}; --inner takes a vector, or one for each page", describe(inner));
  }
  ProductShape shape = fit_arrays(arrays, wording);
  if (datasets.c) {
    const Extents result = shape.extents(shape.product.rows);
    arrays.c = result.size() == 1 && has_extents(*datasets.c, result) ? result : meant(*datasets.c);
    shape = fit_arrays(arrays, wording);
  }
  if (datasets.ends_of_chain) {
    shape.stacks.b.value().rows = b.extents().front();
    if (const auto& c = shape.stacks.c; c && (!c->batch.empty() || c->cols != shape.product.cols)) {
      throw bad_input("{}, but in a chain --c needs the shape of the product, {}", describe(datasets.c),
                      format_extents({shape.product.rows, shape.product.cols}));
    }
  }
  if (datasets.rows) fit_mask(meant(*datasets.rows), arrays.a, wording);

  const auto& [batch, m, n] = shape.product;
  if (batch.size() > 1)
    throw bad_input("{}, which would give the product several axes of pages", describe(datasets.c));
  if (double(paging(shape.product).count()) * double(m) * double(n) > 0x1p56)
    throw bad_input("the product is {}, which is too large", format_extents(shape.extents(m)));
  return shape;
}

std::string extents_in_words(const Datasets& datasets) {
  std::string text;
  for (const File& file : {datasets.a, datasets.b, datasets.c}) {
    if (file) text += (text.empty() ? "" : " and ") + format_extents(shown(*file));
  }
  return text;
}

}  // namespace

FileBatch make_batch(const Datasets& datasets, const FileProduct& job, const Convention& convention,
                     const std::string& member, RowMasks& masks) {
  const Factor a{datasets.a, job.op_a};
  const Factor b{datasets.b, job.op_b};
  const ProductShape shape = fit(datasets, a, b);
  const Arguments<StackShape>& stacks = shape.stacks;
  const bool reduces = job.reduce != Reduction::none;
  Paging result = paging(shape.product);
  // One matrix times a stack of columns is one product, if the columns stand side by side. Members of a
  // group may share a dataset, which all must fold alike.
  const bool abreast = result.cols == 1 && result.count() > 1 && paging(stacks.a).count() == 1 &&
                       !datasets.inner && !datasets.rows && !reduces && member.empty();

  Batch batch{.a = a.apply(stack_of(a.file, a.stored(stacks.a))),
              .alpha = job.alpha,
              .beta = job.beta,
              .reduce = job.reduce};
  if (b.file) batch.b = b.apply(stack_of(b.file, b.stored(*stacks.b), abreast && !b.turned()));
  if (datasets.inner) batch.inner = stack_of(datasets.inner, paging(*stacks.inner));
  if (datasets.c && job.beta != 0.0) batch.c = stack_of(datasets.c, paging(*stacks.c), abreast);
  if (datasets.rows) {
    batch.rows = masks.kept(*datasets.rows, result.rows);
    result.rows = std::ssize(*batch.rows);
  }
  if (reduces) result.rows = 1;

  const Extents extents = shape.extents(reduces ? std::nullopt : std::optional(result.rows));
  const Orientation orientation(padded_for(convention, extents, shape.has_cols), convention.order, result,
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

std::vector<Matrix> chain_factors(std::span<const File> files, std::span<const Op> ops) {
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::size_t axes = files[i]->extents().size();
    if (axes == 2 || (axes == 1 && (i == 0 || i + 1 == files.size()))) continue;
    throw bad_input("{}, but a chain takes matrices, and vectors only at its ends", describe(files[i]));
  }
  std::vector<Matrix> factors;
  for (std::size_t i = 1; i < files.size(); ++i) {
    const Factor a{files[i - 1], ops[i - 1]};
    const Factor b{files[i], ops[i]};
    if (a.extents().back() != b.extents().front()) {
      throw bad_input(
          "the shapes of factors {} and {} do not fit: {}, and {}; each needs as many columns as the next "
          "has "
          "rows{}",
          i, i + 1, a.describe(), b.describe(), hint(a, b));
    }
    const auto stacks = fit_arrays({a.extents(), b.extents()}, {}).stacks;
    if (i == 1) factors.push_back(a.apply(stack_of(a.file, a.stored(stacks.a))).page(0));
    factors.push_back(b.apply(stack_of(b.file, b.stored(stacks.b.value()))).page(0));
  }
  return factors;
}

}  // namespace gridgemm::detail
