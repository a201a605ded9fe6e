#include "io/formats/producer.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "io/formats/format_detection.hpp"
#include "io/formats/marks.hpp"
#include "io/formats/sparse.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail::io {
namespace {

bool has(const Object& object, const char* attribute) { return has_mark(object.id.get(), attribute); }
bool mentions(const std::string& text, const char* word) { return text.find(word) != std::string::npos; }

Extents reversed(Extents extents) {
  std::ranges::reverse(extents);
  return extents;
}

Extents empty_extents(const Extents& extents) {
  if (std::ranges::count(extents, 0) == 0 || std::ranges::min(extents) < 0)
    throw bad_input("is marked as empty, but its dimensions are damaged; save it again");
  return extents;
}

/// Our name for a class of numbers as MATLAB and Octave call it; empty for any other class.
std::string element_of_class(const std::string& name) {
  if (name == "double") return "f64";
  if (name == "single") return "f32";
  if (name == "logical" || name == "bool") return "u8";
  for (const std::string bits : {"8", "16", "32", "64"}) {
    if (name == "int" + bits) return "i" + bits;
    if (name == "uint" + bits) return "u" + bits;
  }
  return "";
}

// Ours: each dataset that we write has the marks, and so has a group. A user may set the order on either.

void check_format(const Object& object) {
  const auto format = integers_mark(object.id.get(), "gridgemm_format");
  if (!format.empty() && format[0] > newest_format) {
    throw bad_input("is in gridgemm's format {}, and this version reads up to {}; use a newer gridgemm",
                    format[0], newest_format);
  }
}

Variable from_gridgemm(const ObjectPtr& object, const Object& marked) {
  const std::string order = text_mark(marked.id.get(), "gridgemm_order");
  if (order != "row-major" && order != "column-major")
    throw bad_input("has the gridgemm_order '{:.80}'; set it to 'row-major' or 'column-major'", order);
  return {.object = object,
          .producer = "gridgemm",
          .order = order == "row-major" ? Order::row_major : Order::column_major};
}

// MATLAB: a variable has the attribute MATLAB_class. A struct is a group, and so is a sparse matrix.

/// What it is, unless it is an array of numbers or a struct.
std::string matlab_fault(const Object& object) {
  if (has(object, "MATLAB_sparse")) return "a sparse MATLAB matrix; save full(A)";
  if (!has(object, "MATLAB_class")) return "";
  const std::string name = text_mark(object.id.get(), "MATLAB_class");
  if (!has(object, "MATLAB_object_decode") &&
      (object.kind == Entry::group ? name == "struct" : !element_of_class(name).empty())) {
    return "";
  }
  if (name == "char" || name == "string") return "MATLAB text, not numbers; name a numeric variable";
  if (name == "cell") return "a MATLAB cell array; save cell2mat(A), or each cell as a variable";
  if (name == "struct") return "an empty MATLAB struct; name a numeric variable";
  if (name == "function_handle") return "a MATLAB function handle; save the values that it gives";
  return fmt::format("a MATLAB object of class '{:.80}'; save its numbers as a plain array", name);
}

Variable from_matlab(const ObjectPtr& object) {
  Variable variable{.object = object, .producer = "MATLAB", .order = Order::column_major, .no_scalars = true};
  const hid_t id = object->id.get();
  const auto empty = integers_mark(id, "MATLAB_empty");
  if (object->kind == Entry::dataset && has(*object, "MATLAB_empty") && empty != Extents{0}) {
    variable.empty = reversed(empty_extents(integers_in(id)));
    variable.empty_element = element_of_class(text_mark(id, "MATLAB_class"));
  }
  return variable;
}

// Octave: a variable is a group of `type`, a text such as "float complex matrix", and `value`.

bool is_octave(const Object& object) {
  return object.kind == Entry::group && is_octave_variable(object.id.get());
}

std::string octave_type(Links& links, const ObjectPtr& variable) {
  const ObjectPtr type = links.child(variable, "type");
  return type && type->kind == Entry::dataset ? text_in(type->id.get()) : "";
}

/// Our name for its elements; empty unless it is a full array of numbers.
std::string octave_element(const std::string& type) {
  if (type == "bool") return element_of_class(type);
  if (!type.ends_with("matrix") && !type.ends_with("scalar")) return "";
  const std::string kind = type.substr(0, type.size() - std::strlen("matrix"));
  if (kind.empty() || kind == "null_") return "f64";
  if (kind == "float ") return "f32";
  if (kind == "complex ") return "c128";
  if (kind == "float complex ") return "c64";
  return element_of_class(kind.substr(0, kind.size() - 1));
}

std::string octave_fault(const std::string& type) {
  if (type == "scalar struct" || !octave_element(type).empty()) return "";
  if (type.empty()) return "an Octave variable whose type is missing; save it again";
  if (mentions(type, "string")) return "Octave text, not numbers; name a numeric variable";
  if (mentions(type, "range")) return "an Octave range, of which only the ends are stored; save [A]";
  if (type.ends_with("matrix")) return fmt::format("an Octave {:.80}; save full(A)", type);
  if (type == "cell") return "an Octave cell array; save cell2mat(A), or each cell as a variable";
  if (type == "struct") return "an Octave struct array; save one element, such as s(1)";
  return fmt::format("an Octave value of type '{:.80}'; save its numbers as a plain array", type);
}

Variable from_octave(Links& links, const ObjectPtr& group) {
  const std::string element = octave_element(octave_type(links, group));
  const ObjectPtr value = links.child(group, "value");
  if (!value || value->kind != (element.empty() ? Entry::group : Entry::dataset))
    throw bad_input("is an Octave variable whose value is missing; save it again");
  Variable variable{.object = value, .producer = "Octave", .order = Order::column_major, .no_scalars = true};
  if (element.empty()) return variable;

  const hid_t id = value->id.get();
  if (has(*group, "OCTAVE_EMPTY_MATRIX")) {
    variable.empty = reversed(empty_extents(integers_in(id)));
    variable.empty_element = element;
  } else if (element == "c64" && H5Tget_size(type_of(id).get()) != 8) {
    // It declares the members 8 bytes apart, and writes them 4 apart.
    throw bad_input("is single-precision complex, which Octave does not write correctly; save double(A)");
  }
  return variable;
}

// Julia: JLD and JLD2 mark only the file. What is not a plain array has references, or a named type.

Variable from_julia(const ObjectPtr& object) {
  Variable variable{.object = object, .producer = "Julia", .order = Order::column_major};
  const hid_t id = object->id.get();
  const Id type = type_of(id);
  const bool named = check(H5Tcommitted(type.get())) > 0;
  if (H5Tdetect_class(type.get(), H5T_REFERENCE) > 0 || (named && H5Tget_class(type.get()) != H5T_COMPOUND)) {
    throw bad_input(
        "holds Julia objects or references, as a sparse, adjoint or Any array does; save "
        "Matrix{{Float64}}(A)");
  }
  if (H5Sget_simple_extent_type(dataspace_of(id).get()) != H5S_NULL) return variable;
  if (has(*object, "dims")) {  // JLD
    variable.empty = reversed(empty_extents(integers_mark(id, "dims")));
  } else {
    variable.empty = empty_extents(has(*object, "dimensions") ? integers_mark(id, "dimensions") : Extents{0});
  }
  return variable;
}

// pandas: a key is a group with the attribute pandas_type. In the fixed format it holds the labels, and a
// block of values for each dtype.

constexpr const char* as_array = "save df.to_numpy(float) with h5py";

std::string pandas_type(const Object& object) {
  return object.kind == Entry::group ? text_mark(object.id.get(), "pandas_type") : "";
}

ObjectPtr part_of(Links& links, const ObjectPtr& key, const std::string& name) {
  ObjectPtr part = links.child(key, name);
  if (!part || part->kind != Entry::dataset)
    throw bad_input("is a pandas {:.80} that lacks {}; save it again", pandas_type(*key), name);
  return part;
}

/// Whether the first block has all the frame's columns, in their order. A MultiIndex has several datasets.
bool block_is_whole(Links& links, const ObjectPtr& frame) {
  const std::string columns = "axis0";
  return std::ranges::all_of(list_members(frame->id.get(), "."), [&](const std::string& name) {
    return (name != columns && !name.starts_with(columns + "_label")) ||
           same_labels(part_of(links, frame, name)->id.get(),
                       part_of(links, frame, "block0_items" + name.substr(columns.size()))->id.get());
  });
}

ObjectPtr values_of(Links& links, const ObjectPtr& key) {
  const std::string type = pandas_type(*key);
  if (type == "series") return part_of(links, key, "values");
  if (type.ends_with("_table")) {
    throw bad_input("is a pandas table, whose rows are records; save it with format='fixed', or {}",
                    as_array);
  }
  if (type != "frame") throw bad_input("is a pandas {:.80}; {}", type, as_array);

  const Extents blocks = integers_mark(key->id.get(), "nblocks");
  if (blocks == Extents{0}) throw bad_input("is a pandas frame with no columns; {}", as_array);
  if (blocks != Extents{1}) {
    throw bad_input(
        "is a pandas frame whose columns have several dtypes, which pandas stores apart; save "
        "df.astype(float), without any columns that are not numbers");
  }
  if (!block_is_whole(links, key))
    throw bad_input("is a pandas frame whose columns are stored in another order than it shows; {}",
                    as_array);
  return part_of(links, key, "block0_values");
}

bool is_pandas(const Object& object) { return !pandas_type(object).empty(); }

/// Whether it is the values of a series, or a block of a frame's.
bool is_pandas_block(const Object& object) {
  return object.kind == Entry::dataset && object.name.ends_with("values") && is_pandas(*object.parent) &&
         has_mark(object.id.get(), "transposed");
}

/// Of a key or a block.
Variable from_pandas(Links& links, const ObjectPtr& object) {
  const ObjectPtr block = object->kind == Entry::group ? values_of(links, object) : object;
  const hid_t id = block->id.get();
  // An empty array is stored as one arbitrary value, and its shape is pickled.
  if (has_mark(id, "shape")) throw bad_input("is empty, and pandas has stored a placeholder; {}", as_array);
  if (has_mark(id, "value_type") || has_mark(id, "PSEUDOATOM"))
    throw bad_input("holds pandas dates, durations, text or objects, not numbers; save only numeric columns");
  // In memory a block has a row for each column, and `transposed` says that pandas has turned it back.
  const bool by_rows = integers_mark(id, "transposed") == Extents{1};
  return {.object = block, .producer = "pandas", .order = by_rows ? Order::row_major : Order::column_major};
}

/// The groups of other keys inside a key, such as "b" for "a/b" inside "a".
std::vector<std::string> nested_keys(const Object& key) {
  std::vector<std::string> names = list_members(key.id.get(), ".");
  std::erase_if(names, [&](const std::string& name) {
    const bool of_table = name.starts_with("_i_") || name == "meta";  // its indexes and categories
    return of_table || find_entry(key.file->id.get(), member_path(key.path, name)) != Entry::group;
  });
  return names;
}

// R: rhdf5 stores the transpose unless it is told native = TRUE, and marks both alike. hdf5r marks nothing,
// but for the NA among its logical values.

bool is_from_r(hid_t dataset) {
  const Id type = type_of(dataset);
  return has_rhdf5_mark(dataset) ||
         (H5Tget_class(type.get()) == H5T_ENUM && H5Tget_member_index(type.get(), "NA") >= 0);
}

/// For a dataset that no marker gives an order: why it may well be column-major, or null.
const char* doubt_of(const Object& dataset) {
  if (is_from_r(dataset.id.get())) {
    return "was saved by R, which does not record the order; give --column-major, or --row-major if rhdf5 "
           "saved it with native = TRUE";
  }
  if (has(*dataset.parent, "MATLAB_class") || is_matlab_header(dataset.file->header)) {
    return "is among MATLAB's variables but has no MATLAB_class, so its order is unknown; if h5py added it, "
           "give --row-major, and if h5write did, --column-major";
  }
  if (text_mark(dataset.parent->id.get(), "gridgemm_order") == "column-major") {
    return "was added to a column-major group of gridgemm's and has no gridgemm_order, so its order is "
           "unknown; if h5py or C added it, give --row-major, and if Fortran or HDF5.jl did, --column-major";
  }
  return nullptr;
}

/// Refuses it for what it is, or for what it is inside: the parts of a sparse matrix look like matrices.
void check_kind(Links& links, const ObjectPtr& object) {
  std::string refusal;
  for (ObjectPtr outer = object; outer; outer = outer->parent) {
    std::string fault = is_octave(*outer) ? octave_fault(octave_type(links, outer)) : matlab_fault(*outer);
    if (is_bookkeeping(*outer)) fault = "the bookkeeping of the program that saved the file; name a variable";
    if (fault.empty()) continue;
    refusal = outer == object ? fault : fmt::format("part of {}, which is {}", outer->path, fault);
  }
  if (!refusal.empty()) throw bad_input("is {}", refusal);
  if (object->kind == Entry::other) throw bad_input("is a named type, not a dataset");
}

}  // namespace

ObjectPtr find_field(Links& links, const ObjectPtr& parent, const std::string& name) {
  if (is_octave(*parent) && octave_type(links, parent) == "scalar struct") {
    const ObjectPtr fields = links.child(parent, "value");
    if (ObjectPtr field = fields ? links.child(fields, name) : nullptr) return field;
  }
  return links.child(parent, name);
}

Variable interpret(Links& links, ObjectPtr object) {
  if (object->name == "value" && is_octave(*object->parent)) object = object->parent;
  check_kind(links, object);
  check_format(*object);
  if (is_octave(*object)) return from_octave(links, object);
  if (is_pandas(*object) || is_pandas_block(*object)) return from_pandas(links, object);
  if (const auto parts = sparse_parts(links, object); !parts.empty()) {
    throw bad_input(
        "is a sparse matrix, stored as the vectors {}, {} and {}; save it dense, as with X.toarray()",
        parts[0], parts[1], parts[2]);
  }
  if (object->kind == Entry::group) return {.object = object};

  const Object& parent = *object->parent;
  if (!has(*object, "gridgemm_format")) check_format(parent);
  if (has(*object, "MATLAB_class")) return from_matlab(object);
  if (has(*object, "gridgemm_order")) return from_gridgemm(object, *object);
  // A group that we wrote says nothing of what others have added to it.
  if (has(parent, "gridgemm_order") && !has(parent, "gridgemm_format")) return from_gridgemm(object, parent);
  if (is_julia_header(object->file->header)) return from_julia(object);
  const bool in_struct = has(parent, "MATLAB_class");
  if (in_struct && element_class(object->id.get()) == H5T_REFERENCE)
    throw bad_input("is a field of a MATLAB struct array; save one element, such as s(1)");
  return {.object = object, .order_in_doubt = doubt_of(*object)};
}

bool is_matrix_in_parts(Links& links, const ObjectPtr& object) {
  if (is_octave(*object)) return octave_type(links, object).ends_with("matrix");
  return has(*object, "MATLAB_sparse") || pandas_type(*object).starts_with("frame") ||
         !sparse_parts(links, object).empty();
}

std::vector<std::string> other_members(Links& links, const ObjectPtr& object) {
  if (is_pandas(*object)) return nested_keys(*object);
  const auto parts = sparse_parts(links, object);
  if (parts.empty() || has(*object, "MATLAB_sparse")) return {};
  std::vector<std::string> names = list_members(object->id.get(), ".");
  std::erase_if(names, [&](const std::string& name) { return std::ranges::count(parts, name) > 0; });
  return names;
}

bool is_octave_variable(hid_t group) { return has_mark(group, "OCTAVE_NEW_FORMAT"); }

bool is_julias_own(const std::string& path) {
  return std::ranges::count(std::array{"/_types", "/_refs", "/_require", "/_creator"}, path) > 0;
}

bool is_bookkeeping(const Object& object) {
  if (object.path == "/#refs#" || object.path == "/#subsystem#") return true;
  if (is_julia_header(object.file->header) && is_julias_own(object.path)) return true;
  return is_dimension_scale(object) &&
         text_mark(object.id.get(), "NAME").starts_with("This is a netCDF dimension but not");
}

bool is_dimension_scale(const Object& object) {
  return object.kind == Entry::dataset && text_mark(object.id.get(), "CLASS") == "DIMENSION_SCALE";
}

}  // namespace gridgemm::detail::io
