#include "tests/mpi/support.hpp"

#include <ostream>

#include "check/product_check.hpp"
#include "core/error.hpp"
#include "driver/job.hpp"
#include "routines/ozaki/scales.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {
namespace {

/// Each rank has its own copy, and remembers what it wrote.
class MemoryStore final : public Store {
 public:
  MemoryStore(Dense initial, Type type, Order order)
      : values(std::move(initial)), type_(type), order_(order) {}

  [[nodiscard]] Header header() const override {
    return {values.rows, values.cols, type_, order_, size_of(type_)};
  }

  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access /*unused*/) override {
    visit(rows, cols, dense, []<class E>(E& element, Scalar& value) {
      element = E::of(typename E::Real(value.real()), typename E::Real(value.imag()));
    });
  }

  void write(const Runs& rows, const Runs& cols, const std::byte* dense, Access /*unused*/) override {
    visit(rows, cols, const_cast<std::byte*>(dense), [](auto& element, Scalar& value) {
      value = {element.re(), element.im()};
    });
  }

  Dense values;

 private:
  template <class Visit>
  void visit(const Runs& rows, const Runs& cols, std::byte* dense, Visit each) {
    const View view = View::dense(dense, type_, rows.count, cols.count, order_);
    kernels::with_element(type_, [&]<class E>(E) {
      for (Index i = 0; i < rows.count; ++i) {
        for (Index j = 0; j < cols.count; ++j)
          each(kernels::elements<E>(view)[view.offset(i, j)], values(rows[i], cols[j]));
      }
    });
  }

  Type type_;
  Order order_;
};

Dense zeros(Index rows, Index cols) {
  return {rows, cols, [](Index, Index) { return 0.0; }};
}

}  // namespace

Dense::Dense(Index row_count, Index col_count, const std::function<Scalar(Index, Index)>& entry)
    : rows(row_count), cols(col_count) {
  for (Index i = 0; i < rows * cols; ++i) values.push_back(entry(i / cols, i % cols));
}

Dense::Dense(std::initializer_list<std::initializer_list<Scalar>> lines)
    : rows(std::ssize(lines)), cols(std::ssize(*lines.begin())) {
  for (const auto& line : lines) values.insert(values.end(), line);
}

std::ostream& operator<<(std::ostream& out, const Dense& matrix) {
  out << matrix.rows << "x" << matrix.cols << ":";
  for (Index i = 0; i < std::min<Index>(std::ssize(matrix.values), 24); ++i)
    out << " " << to_string(matrix.values[i]);
  return out;
}

Scalar rounded(Scalar value, Type type) {
  if (!is_complex(type)) value = value.real();
  const volatile auto re = float(value.real());  // g++ 12 drops these roundings when it vectorises them
  const volatile auto im = float(value.imag());
  return is_double(type) ? value : Scalar(re, im);
}

Dense reference(Scalar alpha, const Dense& a, const Dense& b, Scalar beta, const Dense& c) {
  return {a.rows, b.cols, [&](Index i, Index j) {
            long double re = 0;
            long double im = 0;
            for (Index l = 0; l < a.cols && alpha != 0.0; ++l) {
              const std::complex<long double> x = a(i, l);
              const std::complex<long double> y = b(l, j);
              re += x.real() * y.real() - x.imag() * y.imag();
              im += x.real() * y.imag() + x.imag() * y.real();
            }
            return alpha * Scalar(double(re), double(im)) + (beta == 0.0 ? 0 : beta * c(i, j));
          }};
}

Matrix scatter(const Dense& values, const Operand& operand, Type type) {
  const Dense stored{values.rows, values.cols, [&](Index i, Index j) {
                       return operand.conjugate ? std::conj(values(i, j)) : values(i, j);
                     }};
  const Matrix source =
      Matrix::in_store(std::make_shared<MemoryStore>(stored, type, operand.order), operand.layout);
  if (operand.residence == Residence::file) return operand.conjugate ? source.conjugated() : source;
  Matrix matrix = Matrix::allocate(test_team(), operand, type);
  read_matrix(test_team(), source, matrix);
  return matrix;
}

Dense gather(const Matrix& matrix) {
  auto store = std::dynamic_pointer_cast<MemoryStore>(matrix.store());
  if (!store) {
    store = std::make_shared<MemoryStore>(zeros(matrix.rows(), matrix.cols()), matrix.type(), matrix.order());
    write_matrix(test_team(), matrix, Matrix::in_store(store, matrix.layout()));
  }
  Dense whole = zeros(matrix.rows(), matrix.cols());
  for (const Worker& worker : test_team().workers()) {
    const auto [rows, cols] = matrix.layout().share(worker.number());
    for (Index i = 0; i < rows.count; ++i) {
      for (Index j = 0; j < cols.count; ++j) whole(rows[i], cols[j]) = store->values(rows[i], cols[j]);
    }
  }
  MPI_Allreduce(MPI_IN_PLACE, whole.values.data(), 2 * int(whole.values.size()), MPI_DOUBLE, MPI_SUM,
                MPI_COMM_WORLD);
  return whole;
}

static Product scatter_all(const Plan& plan, Scalar alpha, const Dense& a, const Dense& b, Scalar beta,
                           const Dense& c) {
  Product product{alpha, scatter(a, plan.a, plan.type), scatter(b, plan.b, plan.type), beta,
                  scatter(c, plan.c, plan.type)};
  if (const auto& triangle = plan.triangle; triangle && plan.a.borrowed)
    product.a = product.a.masked(triangle->mask.triangle, triangle->mask.diagonal);
  product.c =
      plan.c.residence == Residence::file ? scatter(zeros(c.rows, c.cols), plan.c, plan.type) : product.old_c;
  return product;
}

Dense multiply(const Plan& plan, Scalar alpha, const Dense& a, const Dense& b, Scalar beta, const Dense& c,
               Index* received) {
  prepare(test_team(), plan);
  Product product = scatter_all(plan, alpha, a, b, beta, c);
  std::optional<Scales> scales;
  Scaling scaling;
  if (plan.arithmetic.method == Method::residues) {
    const Sample sample(test_team(), product.a, product.b);
    scales.emplace(test_team(), product.a, product.b, ModuliEstimate(sample), std::vector<std::int16_t>(),
                   Scales::Pairing::alike);
    scaling = scales->scaling(plan.arithmetic.moduli);
  }
  product.scaling = &scaling;
  const Index most = test_team().comm().max(execute(test_team(), plan, product));
  if (received != nullptr) *received = most;
  return gather(product.c);
}

Dense Trial::operator()(Type type, const Dense& a, const Dense& b, const Dense& c) {
  Team& team = test_team();
  Machine machine = test_context().machine();
  machine.memory = machine.host_memory = memory;
  machine.int8_ops = 1e20;  // so that fast math is tried on small products
  machine.flops.fill(choices.math == Math::fast ? 1e3 : 1e10);
  team.release();
  for (Worker& worker : team.workers()) worker.budget().reset_peak();
  Multiplier multiplier(
      team, machine, Problem{{a.rows, b.cols, a.cols}, type, stored[0], stored[1], stored[2], true}, choices);
  multiplier.prepare();
  Product product = scatter_all(multiplier.plan(), alpha, a, b, beta, c);
  multiplier.run(product);
  outcome = measure(team, multiplier);
  Dense result = gather(product.c);
  product.old_c = scatter(c, {product.c.layout(), Residence::file}, type);
  const Verdict verdict = check_product(team, product, multiplier.slack());
  if (!verdict.ok) throw failure("the check failed: {}", verdict.fault);
  return result;
}

Dense Trial::operator()(Type type, const Dense& a, const Dense& b) {
  return (*this)(type, a, b, zeros(a.rows, b.cols));
}

Plan plan_on_all_workers(const Shape& shape, Type type) {
  const int workers = test_team().size();
  const int rows = workers % 2 == 0 ? 2 : 1;
  return choose_plan({shape, type}, workers, {.grid = GridShape{rows, workers / rows}},
                     test_context().machine());
}

}  // namespace gridgemm::detail
