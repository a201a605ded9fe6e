#include <map>

#include "api/arguments.hpp"
#include "driver/batches.hpp"
#include "routines/gemm/limits.hpp"

namespace gridgemm {
namespace detail {
namespace {

std::string describe(const std::optional<gridgemm::Stack>& stack) {
  return stack ? fmt::format("{} in {} pages", detail::describe(stack->matrix), stack->pages) : "-";
}

std::string describe(const gridgemm::Batch& batch, const GemmOptions& options) {
  const auto rows = batch.rows ? std::as_bytes(std::span(*batch.rows)) : std::span<const std::byte>();
  const std::size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(rows.data()), rows.size()});
  return fmt::format("gemm({} = {}({} * {} * diag({}) * {} + {} * {}), rows {}, {}, check {})",
                     describe(batch.result), name(batch.reduce), to_string(batch.alpha), describe(batch.a),
                     describe(batch.inner), describe(batch.b), to_string(batch.beta), describe(batch.c),
                     batch.rows ? fmt::format("{:x}", hash) : "all", detail::describe(choices_of(options)),
                     options.check);
}

std::string shape_of(const Stack& stack) {
  return fmt::format("{} page{} of {}x{}", stack.pages, stack.pages == 1 ? "" : "s", stack.rows, stack.cols);
}

Stack stack_of(const char* name, const gridgemm::Stack& stack) {
  const Matrix& matrix = Inside::of(stack.matrix);
  const bool down = matrix.order() == Order::row_major;
  if (stack.pages < 1 || (down ? matrix.rows() : matrix.cols()) % stack.pages != 0) {
    throw bad_input("{} is {}x{} and {}-major, so its {}s do not make {} pages", name, matrix.rows(),
                    matrix.cols(), down ? "row" : "column", down ? "row" : "column", stack.pages);
  }
  return Stack::of(matrix, stack.pages);
}

Stack as_rows(const Stack& vectors) {
  return vectors.rows == 1 || vectors.cols != 1 ? vectors : vectors.transposed();
}

void validate_rows(const std::vector<Index>& rows, Index m) {
  Index faults = rows.empty() ? 0 : rows.front() | (m - 1 - rows.back());
  for (std::size_t i = 1; i < rows.size(); ++i)
    faults |= rows[i] | Index(std::uint64_t(rows[i]) - std::uint64_t(rows[i - 1]) - 1);
  if (faults < 0) throw bad_input("the rows to keep must increase, and be among the {} of a", m);
}

void validate_shapes(const Batch& batch) {
  const auto pages = [](const std::optional<Stack>& stack) {
    return stack ? std::optional(StackShape{{stack->pages}, stack->rows, stack->cols}) : std::nullopt;
  };
  const auto describe = [&](const std::string& name) {
    return name + " is " +
           shape_of(name == "a"   ? batch.a
                    : name == "b" ? *batch.b
                    : name == "c" ? *batch.c
                                  : *batch.inner);
  };
  const StackShape product = fit_stacks(
      {{{batch.a.pages}, batch.a.rows, batch.a.cols}, pages(batch.b), pages(batch.inner), pages(batch.c)},
      {describe});
  const Index rows = batch.reduce == Reduction::none ? batch.shape().m : 1;
  const Stack& result = batch.result;
  if (result.rows != rows || result.cols != product.cols ||
      (product.batch[0] != 1 && product.batch[0] != result.pages)) {
    throw bad_input("the shapes do not fit: the result is {}, and the product {}", shape_of(result),
                    shape_of({{}, product.batch[0], rows, product.cols}));
  }
}

Batch checked(const gridgemm::Batch& given, const Choices& choices) {
  const gridgemm::Matrix& a = given.a.matrix;
  const gridgemm::Matrix& result = given.result.matrix;
  const auto operand = [&](const char* name, const gridgemm::Stack& stack) {
    if (&Inside::context_of(stack.matrix) != &Inside::context_of(result))
      throw bad_input("{} belongs to another context than the result does", name);
    if (stack.matrix.type() != a.type())
      throw bad_input("{} is in {}, and a in {}; they must have one type", name,
                      detail::name(stack.matrix.type()), detail::name(a.type()));
    return stack_of(name, stack);
  };
  Batch batch{.a = operand("a", given.a),
              .result = stack_of("the result", given.result),
              .alpha = given.alpha,
              .beta = given.beta,
              .reduce = given.reduce};
  if (const Type type = result_type(a.type(), given.reduce); result.type() != type)
    throw bad_input("the result is in {}, and should be in {}", name(result.type()), name(type));
  if (given.b) batch.b = operand("b", *given.b);
  if (given.inner) batch.inner = as_rows(operand("inner", *given.inner));
  if (given.reduce != Reduction::none) batch.result = as_rows(batch.result);
  if (given.rows) validate_rows(*given.rows, batch.a.rows);
  if (given.rows && std::ssize(*given.rows) < batch.a.rows) batch.rows = *given.rows;
  if (given.beta != 0.0) {
    if (!given.c && (given.rows || given.reduce != Reduction::none))
      throw bad_input("with rows or reduce, beta needs c");
    batch.c = operand("c", given.c.value_or(given.result));
  }
  validate_shapes(batch);
  validate_scalars(batch.alpha, batch.beta, batch.type());
  validate_math(choices, batch.shape(), batch.type());

  require_writable("a", result, a);
  if (given.b) require_writable("b", result, given.b->matrix);
  if (given.inner) require_writable("inner", result, given.inner->matrix);
  const bool may_be_result = batch.c && batch.c->pages == batch.pages() && batch.reduce == Reduction::none;
  if (batch.c && !(may_be_result && adds_in_place(batch)))
    require_writable("c", result, given.c.value_or(given.result).matrix);
  return batch;
}

Batch agreed(Context& inside, const gridgemm::Batch& given, const GemmOptions& options) {
  std::optional<Batch> batch;
  inside.agree([&] { return describe(given, options); },
               [&] { batch = checked(given, choices_of(options)); });
  route_of(*batch, inside.team().size(), choices_of(options));
  return *std::move(batch);
}

Outcome run(Context& inside, const Batch& batch, const GemmOptions& options) {
  inside.requests().wait_until_idle();
  Outcome outcome;
  inside.with_room([&] { outcome = multiply_batch(inside, batch, choices_of(options), options.check); });
  return outcome;
}

/// One page that an ordinary call can take.
bool is_ordinary(const gridgemm::Batch& given, const Batch& batch) {
  return batch.pages() == 1 && batch.plain() && (!given.c || batch.beta == 0.0);
}

Error in_member(std::size_t number, const Error& error) {
  return reworded(error, fmt::format("in member {}: {}", number, error.what()));
}

/// All members are looked at first, so that bad arguments change no result.
std::vector<Batch> agreed(Context& inside, const std::vector<gridgemm::Batch>& group,
                          const GemmOptions& options) {
  inside.agree([&] { return fmt::format("gemm of {} members", group.size()); },
               [&] {
                 for (const gridgemm::Batch& batch : group) {
                   if (&Inside::context_of(batch.result.matrix) != &inside)
                     throw bad_input("a group's members must have one context");
                 }
               });
  std::vector<Batch> valid;
  try {
    for (const gridgemm::Batch& batch : group) valid.push_back(agreed(inside, batch, options));
  } catch (const Error& error) {
    throw in_member(valid.size(), error);
  }
  return valid;
}

}  // namespace
}  // namespace detail

using detail::Inside;

Outcome gemm(const Batch& batch, const GemmOptions& options) {
  detail::Context& inside = Inside::context_of(batch.result.matrix);
  const detail::Batch valid = inside.call([&] { return detail::agreed(inside, batch, options); });
  if (detail::is_ordinary(batch, valid))
    return gemm(batch.alpha, batch.a.matrix, batch.b->matrix, batch.beta, batch.result.matrix, options);
  return inside.call([&] { return detail::run(inside, valid, options); });
}

std::vector<Outcome> gemm(const std::vector<Batch>& group, const GemmOptions& options) {
  if (group.empty()) return {};
  detail::Context& inside = Inside::context_of(group.front().result.matrix);
  std::vector<detail::Batch> valid;
  inside.call([&] {
    valid = detail::agreed(inside, group, options);
    if (options.streams.empty()) inside.requests().wait_until_idle();
  });

  // After an error no more members start. Those that have are completed, since the caller has no requests for
  // them; a context that can no longer be used has done that itself.
  std::size_t started = 0;
  std::map<std::size_t, Error> errors;
  const auto reported = [&](std::size_t member, const Error& error) {
    return detail::in_member(member, started > 1 ? detail::after_writing(error) : error);
  };
  const auto attempt = [&](std::size_t member, const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      if (!error.on_all_ranks()) throw reported(member, error);
      errors.emplace(member, reported(member, error));
    }
  };
  std::vector<Outcome> outcomes(group.size());
  std::vector<std::pair<std::size_t, Request>> requests;
  while (started < group.size() && errors.empty()) {
    const std::size_t i = started++;
    attempt(i, [&, &x = group[i]] {
      if (detail::is_ordinary(x, valid[i])) {
        requests.emplace_back(i,
                              gemm_async(x.alpha, x.a.matrix, x.b->matrix, x.beta, x.result.matrix, options));
      } else {
        outcomes[i] = inside.call([&] { return detail::run(inside, valid[i], options); });
      }
    });
  }
  for (const auto& entry : requests)
    attempt(entry.first, [&] { outcomes[entry.first] = entry.second.wait(); });
  if (!errors.empty()) throw errors.begin()->second;
  return outcomes;
}

}  // namespace gridgemm
