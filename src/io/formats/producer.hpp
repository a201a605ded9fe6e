#pragma once

#include <optional>

#include "core/type.hpp"
#include "io/dataset/folding.hpp"
#include "io/hdf5/links.hpp"

// What an object in a file is to its user, by the conventions of the program that saved it.

namespace gridgemm::detail::io {

/// An array, or a group of variables.
struct Variable {
  ObjectPtr object;                      ///< the dataset of its values, or the group of its members
  std::string producer;                  ///< whose marker gives the order
  std::optional<Order> order;            ///< if one does
  const char* order_in_doubt = nullptr;  ///< why the user must give the order, and how, if that is so
  bool no_scalars = false;               ///< to its producer, a scalar is 1x1

  /// In stored order, of an array that has no values and whose dataspace does not say so.
  std::optional<Extents> empty;
  std::string empty_element;  ///< such as "f32", unless the dataset's own type is the array's

  [[nodiscard]] bool is_group() const { return object->kind == Entry::group; }
};

/// What the user means by `name` in `parent`; null if nothing. Octave keeps a struct's fields a level down.
ObjectPtr find_field(Links& links, const ObjectPtr& parent, const std::string& name);

/// Bad input says what else it is, and how to save it as a matrix.
Variable interpret(Links& links, ObjectPtr object);

/// Whether it is a group that is one matrix to its user, such as a sparse one, even if that is refused.
bool is_matrix_in_parts(Links& links, const ObjectPtr& object);

/// The members of such a group that are no parts of it, but entries of their own.
std::vector<std::string> other_members(Links& links, const ObjectPtr& object);

bool is_octave_variable(hid_t group);

/// Whether JLD or JLD2 keeps that path for itself.
bool is_julias_own(const std::string& path);

/// Whether the producer made it for itself.
bool is_bookkeeping(const Object& object);

/// Whether it labels an axis of other datasets, as netCDF's coordinates do.
bool is_dimension_scale(const Object& object);

}  // namespace gridgemm::detail::io
