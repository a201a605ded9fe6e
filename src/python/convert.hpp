#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "core/names.hpp"
#include "gridgemm/gridgemm.hpp"

// Values on their way between Python and the C++ interface.

namespace gridgemm::python {

namespace nb = nanobind;

/// Python's names for the values of an enumeration, in its order.
template <class Enum>
struct Names {
  const char* option;
  decltype(detail::names(Enum{})) words = detail::names(Enum{});

  [[nodiscard]] const char* of(Enum value) const { return words.at(std::size_t(value)); }

  [[nodiscard]] Enum parse(std::string_view word) const {
    const auto found = std::ranges::find(words, word);
    if (found != words.end()) return Enum(found - words.begin());
    std::string message = std::string(option) + " is '" + std::string(word) + "', and must be one of:";
    for (const char* choice : words) message.append(" ").append(choice);
    throw Error(Status::bad_input, message, true);
  }
};

inline constexpr Names<BackendKind> backends{"backend"};
inline constexpr Names<TransportKind> transports{"transport"};
inline constexpr Names<Op> ops{"op"};
inline constexpr Names<Math> maths{"math"};
inline constexpr Names<Reduction> reductions{"reduce"};
inline constexpr Names<Triangle> triangles{"triangle"};
inline constexpr Names<Side> sides{"side"};
// These two are NumPy's.
inline constexpr Names<Type> types{"dtype", {"float32", "float64", "complex64", "complex128"}};
inline constexpr Names<Order> orders{"order", {"F", "C"}};

/// Runs `work`, which touches no Python object, while other Python threads go on.
template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release released;
  return work();
}

inline nb::object to_python(const Verdict& verdict) {
  return nb::module_::import_("gridgemm._outcome")
      .attr("Verdict")(verdict.ok, verdict.residual, verdict.tolerance, verdict.fault.c_str(),
                       verdict.unchecked_rows);
}

inline nb::object to_python(const Outcome::Input& input) {
  nb::list shape;
  for (const Index extent : input.shape) shape.append(extent);
  const nb::object name = nb::module_::import_("os").attr("fsdecode")(nb::bytes(input.name.c_str()));
  return nb::module_::import_("gridgemm._outcome")
      .attr("Input")(input.role.c_str(), name, nb::tuple(shape), input.element.c_str(),
                     orders.of(input.order), input.producer.c_str());
}

inline nb::object to_python(const Outcome& outcome) {
  nb::list inputs;
  for (const Outcome::Input& input : outcome.inputs) inputs.append(to_python(input));
  const auto [rows, cols, layers] = outcome.grid;
  return nb::module_::import_("gridgemm._outcome")
      .attr("Outcome")(outcome.math.c_str(), outcome.math_reason.c_str(), outcome.algorithm.c_str(),
                       nb::make_tuple(rows, cols, layers),
                       outcome.verdict ? to_python(*outcome.verdict) : nb::none(), outcome.pages,
                       outcome.gram, outcome.operations, nb::tuple(inputs), outcome.moduli, outcome.passes,
                       outcome.fallback_fraction);
}

/// The part's elements, as an object that speaks DLPack and keeps `owner` alive.
inline nb::object to_python(const Part& part, Type type, int device, nb::handle owner) {
  const std::array dtypes{nb::dtype<float>(), nb::dtype<double>(), nb::dtype<std::complex<float>>(),
                          nb::dtype<std::complex<double>>()};
  const bool by_rows = part.order == Order::row_major;
  const Index ld = part.array.ld != 0 ? part.array.ld : std::ssize(by_rows ? part.cols : part.rows);
  return nb::ndarray<nb::array_api>(part.array.data, {part.rows.size(), part.cols.size()}, owner,
                                    {by_rows ? ld : 1, by_rows ? 1 : ld}, dtypes.at(std::size_t(type)),
                                    part.on_gpu ? nb::device::cuda::value : nb::device::cpu::value,
                                    part.on_gpu ? device : 0)
      .cast();
}

/// Sets the Python exception that stands for `error`.
inline void raise_in_python(const Error& error) {
  const char* name = error.status() == Status::bad_input      ? "BadInputError"
                     : error.status() == Status::check_failed ? "CheckError"
                                                              : "Error";
  const nb::object type = nb::module_::import_("gridgemm._errors").attr(name);
  // A message may quote a file's name, which need not be UTF-8.
  const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
  PyErr_SetObject(type.ptr(), type(message, error.on_all_ranks()).ptr());
}

}  // namespace gridgemm::python
