// gridgemm._core: the C++ interface, almost call for call. The package around it holds the locks, checks the
// arrays and keeps them alive. gridgemm/_core.pyi gives the types.

#include <nanobind/stl/array.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstdint>

#include "core/error.hpp"
#include "core/shape_rules.hpp"
#include "python/convert.hpp"

namespace gridgemm::python {
namespace {

using Address = std::uintptr_t;
using Word = std::string_view;
using Path = std::filesystem::path;
using Indices = nb::ndarray<const Index, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;
template <class T>
using Pair = std::pair<T, T>;
/// A matrix without gaps: its address, rows and columns, and whether it is row-major.
using Dense = std::tuple<Address, Index, Index, bool>;

void* pointer(Address address) { return reinterpret_cast<void*>(address); }

std::optional<Type> optional_type(std::optional<Word> dtype) {
  return dtype ? std::optional(types.parse(*dtype)) : std::nullopt;
}

/// All on the first worker. A vector is read as one long line.
Matrix wrap_dense(const Context& context, Type type, const Dense& dense) {
  const auto [address, rows, cols, by_rows] = dense;
  const Order order = cols > 1 && (by_rows || rows == 1) ? Order::row_major : Order::column_major;
  return Matrix::wrap(context, rows, cols, type, {.grid_rows = 1, .grid_cols = 1, .order = order},
                      {{.data = pointer(address)}});
}

/// result = a * b, which is row-major.
void gemm_dense(const Context& context, Word dtype, const Dense& a, const Dense& b, Address result,
                const GemmOptions& options) {
  const Type type = types.parse(dtype);
  const Matrix left = wrap_dense(context, type, a);
  const Matrix right = wrap_dense(context, type, b);
  gemm(1, left, right, 0, wrap_dense(context, type, {result, left.rows(), right.cols(), true}), options);
}

void bind_mpi(nb::module_& module) {
#ifdef OPEN_MPI
  module.attr("built_for_open_mpi") = true;
#else
  module.attr("built_for_open_mpi") = false;
#endif
  module.def("mpi_is_initialized", [] {
    int initialized = 0;
    return MPI_Initialized(&initialized) == MPI_SUCCESS && initialized != 0;
  });
}

void bind_context(nb::module_& module) {
  nb::class_<Context>(module, "Context")
      .def("__init__",
           [](Context* self, MPI_Fint comm, Word backend, Word transport, std::vector<int> devices,
              std::optional<Index> memory, std::optional<Index> host_memory, bool one_worker) {
             const Options options{backends.parse(backend),
                                   transports.parse(transport),
                                   std::move(devices),
                                   memory,
                                   host_memory,
                                   one_worker};
             new (self) Context(without_gil([&] { return Context(MPI_Comm_f2c(comm), options); }));
           })
      .def("backend", [](const Context& self) { return backends.of(self.backend()); })
      .def("workers", &Context::workers)
      .def("devices", &Context::devices)
      .def("release", &Context::release, ReleaseGil());
}

void bind_matrix(nb::module_& module) {
  nb::class_<Layout>(module, "Layout")
      .def("__init__",
           [](Layout* self, Pair<int> grid, Pair<Index> tile, Pair<int> source, Word grid_order, Word order) {
             new (self) Layout{grid.first,
                               grid.second,
                               tile.first,
                               tile.second,
                               source.first,
                               source.second,
                               orders.parse(grid_order),
                               orders.parse(order)};
           });

  nb::class_<Matrix>(module, "Matrix")
      .def("shape", [](const Matrix& self) { return std::pair(self.rows(), self.cols()); })
      .def("dtype", [](const Matrix& self) { return types.of(self.type()); })
      .def("by_rows",
           [](const Matrix& self) { return self.sub(0, 0, 0, 0).parts().at(0).order == Order::row_major; })
      .def("layout",
           [](const Matrix& self) {
             const Layout layout = self.layout();
             return std::tuple(std::pair(layout.grid_rows, layout.grid_cols),
                               std::pair(layout.tile_rows, layout.tile_cols),
                               std::pair(layout.source_row, layout.source_col), orders.of(layout.grid_order));
           })
      .def("sub", &Matrix::sub)
      .def("with_op", [](const Matrix& self, Word op) { return self.with(ops.parse(op)); })
      .def("parts", [](const Matrix& self, nb::handle owner) {
        const std::vector<int> devices = self.context().devices();
        nb::list parts;
        for (const Part& part : self.parts()) {
          parts.append(nb::make_tuple(to_python(part, self.type(), devices.at(parts.size()), owner),
                                      part.on_gpu, part.conjugated, part.rows, part.cols));
        }
        return parts;
      });

  module.def(
      "zeros",
      [](const Context& context, Pair<Index> shape, Word dtype, const Layout& layout) {
        return Matrix(context, shape.first, shape.second, types.parse(dtype), layout);
      },
      ReleaseGil());
  module.def(
      "wrap",
      [](const Context& context, Pair<Index> shape, Word dtype, const Layout& layout,
         const std::vector<std::pair<Address, Index>>& shares) {
        std::vector<Array> arrays;
        for (const auto& [address, ld] : shares) arrays.push_back({pointer(address), ld});
        return Matrix::wrap(context, shape.first, shape.second, types.parse(dtype), layout, arrays);
      },
      ReleaseGil());
  module.def("redistribute", &redistribute, ReleaseGil());
}

/// A new complex128 array.
nb::object to_numpy(std::vector<Scalar> values) {
  return nb::ndarray<nb::numpy, Scalar>(values.data(), {values.size()}).cast(nb::rv_policy::copy);
}

void bind_algebra(nb::module_& module) {
  module.def(
      "eye",
      [](const Context& context, Index n, Word dtype, const Layout& layout) {
        return Matrix::eye(context, n, types.parse(dtype), layout);
      },
      ReleaseGil());
  module.def(
      "random",
      [](const Context& context, Pair<Index> shape, Word dtype, std::uint64_t seed, const Layout& layout) {
        return Matrix::random(context, shape.first, shape.second, types.parse(dtype), seed, layout);
      },
      ReleaseGil());
  module.def(
      "astype", [](const Matrix& matrix, Word dtype) { return matrix.astype(types.parse(dtype)); },
      ReleaseGil());
  module.def("fill", &Matrix::fill, ReleaseGil());
  module.def("add", nb::overload_cast<Scalar, const Matrix&, Scalar, const Matrix&>(&add), ReleaseGil());
  module.def("add_into", nb::overload_cast<Scalar, const Matrix&, Scalar, const Matrix&, const Matrix&>(&add),
             ReleaseGil());
  module.def("scale", nb::overload_cast<Scalar, const Matrix&>(&scale), ReleaseGil());
  module.def("scale_into", nb::overload_cast<Scalar, const Matrix&, const Matrix&>(&scale), ReleaseGil());

  module.def("trace", &Matrix::trace, ReleaseGil());
  module.def("total", &Matrix::sum, ReleaseGil());
  module.def("diagonal",
             [](const Matrix& matrix) { return to_numpy(without_gil([&] { return matrix.diagonal(); })); });
  module.def("row_sums",
             [](const Matrix& matrix) { return to_numpy(without_gil([&] { return matrix.row_sums(); })); });
  module.def(
      "norm",
      [](const Matrix& matrix, bool frobenius) {
        return matrix.norm(frobenius ? Norm::frobenius : Norm::infinity);
      },
      ReleaseGil());
}

void bind_batch(nb::module_& module) {
  nb::class_<Stack>(module, "Stack")
      .def("__init__",
           [](Stack* self, const Matrix& matrix, Index pages) {
             new (self) Stack{matrix, pages};
           })
      .def("with_op", [](const Stack& self, Word op) {
        return Stack{self.matrix.with(ops.parse(op)), self.pages};
      });

  nb::class_<Batch>(module, "Batch")
      .def("__init__",
           [](Batch* self, const Stack& a, const std::optional<Stack>& b, const Stack& result, Scalar alpha,
              Scalar beta, const std::optional<Stack>& c, const std::optional<Stack>& inner,
              const std::optional<Indices>& rows, Word reduce) {
             Batch batch{a, b, result, alpha, beta, c, inner, std::nullopt, reductions.parse(reduce)};
             if (rows) batch.rows.emplace(rows->data(), rows->data() + rows->size());
             new (self) Batch(std::move(batch));
           });
}

/// All ranks give the same shapes, so all of them refuse.
auto on_all_ranks(const auto& rule) {
  try {
    return rule();
  } catch (const Error& error) {
    throw detail::everywhere(error);
  }
}

void bind_shape_rules(nb::module_& module) {
  using detail::Extents;
  using Describe = decltype(detail::Wording::describe);
  module.def(
      "fit_arrays", [](const Extents& a, const std::optional<Extents>& b, const std::optional<Extents>& inner,
                       const std::optional<Extents>& c, const Describe& describe) {
        const auto [stacks, product, has_rows, has_cols] = on_all_ranks([&] {
          return detail::fit_arrays({a, b, inner, c}, {describe});
        });
        const auto whole = [](const std::optional<detail::StackShape>& stack) {
          Extents extents = stack ? stack->batch : Extents{};
          if (stack) extents.insert(extents.end(), {stack->rows, stack->cols});
          return extents;
        };
        return std::tuple(std::vector{whole(stacks.a), whole(stacks.b), whole(stacks.inner), whole(stacks.c)},
                          whole(product), has_rows, has_cols);
      });
  module.def("fit_mask", [](const Extents& mask, const Extents& a, const Describe& describe) {
    on_all_ranks([&] { detail::fit_mask(mask, a, {describe}); });
  });
  module.def("product_types", [](Word operands, Scalar alpha, Scalar beta, Word reduce) {
    const Type type = detail::product_type(types.parse(operands), alpha, beta);
    return std::pair(types.of(type), types.of(detail::result_type(type, reductions.parse(reduce))));
  });
}

void bind_products(nb::module_& module) {
  nb::class_<GemmOptions>(module, "GemmOptions")
      .def("__init__", [](GemmOptions* self, Word math, std::optional<double> tolerance, bool check,
                          const std::vector<Address>& streams) {
        GemmOptions options{.math = maths.parse(math), .check = check, .tolerance = tolerance};
        for (const Address stream : streams) options.streams.push_back(pointer(stream));
        new (self) GemmOptions(std::move(options));
      });

  nb::class_<Request>(module, "Request").def("wait", [](const Request& self) {
    return to_python(without_gil([&] { return self.wait(); }));
  });

  module.def("gemm", [](const std::vector<Batch>& group, const GemmOptions& options) {
    const std::vector<Outcome> outcomes = without_gil(
        [&] { return group.size() == 1 ? std::vector{gemm(group[0], options)} : gemm(group, options); });
    nb::list list;
    for (const Outcome& outcome : outcomes) list.append(to_python(outcome));
    return list;
  });
  module.def("multiply", &multiply, ReleaseGil());
  module.def("gemm_dense", &gemm_dense, ReleaseGil());
  module.def("gemm_async", &gemm_async, ReleaseGil());
  module.def("verify", [](Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta, const Matrix& old_c,
                          const Matrix& c, const GemmOptions& options) {
    return to_python(
        without_gil([&] { return verify(alpha, a, b, beta, old_c, c, options.math, options.tolerance); }));
  });
}

void bind_level3(nb::module_& module) {
  using In = const Matrix&;
  using Settings = const GemmOptions&;
  const auto run = [](auto routine, const auto&... arguments) {
    return to_python(without_gil([&] { return routine(arguments...); }));
  };
  module.def("rank_k",
             [=](bool hermitian, Word triangle, Scalar alpha, In a, Scalar beta, In c, Settings options) {
               const Triangle half = triangles.parse(triangle);
               return hermitian ? run(herk, half, alpha.real(), a, beta.real(), c, options)
                                : run(syrk, half, alpha, a, beta, c, options);
             });
  module.def("rank_2k", [=](bool hermitian, Word triangle, Scalar alpha, In a, In b, Scalar beta, In c,
                            Settings options) {
    const Triangle half = triangles.parse(triangle);
    return hermitian ? run(her2k, half, alpha, a, b, beta.real(), c, options)
                     : run(syr2k, half, alpha, a, b, beta, c, options);
  });
  module.def("symmetric", [=](bool hermitian, Word side, Word triangle, Scalar alpha, In a, In b, Scalar beta,
                              In c, Settings options) {
    return run(hermitian ? hemm : symm, sides.parse(side), triangles.parse(triangle), alpha, a, b, beta, c,
               options);
  });
  module.def("triangular", [=](bool solves, Word side, Word triangle, bool unit, Scalar alpha, In a, In b,
                               Settings options) {
    return run(solves ? trsm : trmm, sides.parse(side), triangles.parse(triangle),
               unit ? Diagonal::unit : Diagonal::non_unit, alpha, a, b, options);
  });
}

void bind_files(nb::module_& module) {
  module.def("read", [](const Context& context, const Path& name, std::optional<Word> dtype,
                        const Layout& layout, bool column_major, bool row_major) {
    return without_gil([&] {
      return read(context, name, {optional_type(dtype), layout, column_major, row_major});
    });
  });
  module.def("write",
             [](const Matrix& matrix, const Path& name, bool overwrite, bool column_major, bool compress) {
               without_gil([&] { write(matrix, name, {overwrite, column_major, compress}); });
             });
  module.def("gemm_files",
             [](const Context& context, const std::array<Path, 6>& names, Scalar alpha, Scalar beta,
                Word op_a, Word op_b, Word reduce, std::optional<Word> dtype, const GemmOptions& options,
                bool overwrite, bool column_major, bool compress, bool row_major) {
               const auto& [a, b, c, result, inner, rows] = names;
               const FileProduct product{.a = a,
                                         .b = b,
                                         .c = c,
                                         .result = result,
                                         .alpha = alpha,
                                         .beta = beta,
                                         .op_a = ops.parse(op_a),
                                         .op_b = ops.parse(op_b),
                                         .type = optional_type(dtype),
                                         .choices = {.math = options.math, .tolerance = options.tolerance},
                                         .overwrite = overwrite,
                                         .check = options.check,
                                         .inner = inner,
                                         .rows = rows,
                                         .reduce = reductions.parse(reduce),
                                         .column_major = column_major,
                                         .compress = compress,
                                         .row_major = row_major};
               return to_python(without_gil([&] { return gemm(context, product); }));
             });
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    raise_in_python(error);
  }
}

}  // namespace
}  // namespace gridgemm::python

NB_MODULE(_core, module) {
  using namespace gridgemm::python;
  // Python need not destroy what is alive at exit, and a user can do nothing about a warning of that.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = gridgemm::version();
  bind_mpi(module);
  bind_context(module);
  bind_matrix(module);
  bind_algebra(module);
  bind_batch(module);
  bind_shape_rules(module);
  bind_products(module);
  bind_level3(module);
  bind_files(module);
}
