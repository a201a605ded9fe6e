#include "io/formats/pandas.hpp"

#include <algorithm>

#include "io/formats/marks.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail::io {
namespace {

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

}  // namespace

bool is_pandas(const Object& object) { return !pandas_type(object).empty(); }

bool is_pandas_frame(const Object& object) { return pandas_type(object).starts_with("frame"); }

bool is_pandas_block(const Object& object) {
  return object.kind == Entry::dataset && object.name.ends_with("values") && is_pandas(*object.parent) &&
         has_mark(object.id.get(), "transposed");
}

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

std::vector<std::string> nested_keys(const Object& key) {
  std::vector<std::string> names = list_members(key.id.get(), ".");
  std::erase_if(names, [&](const std::string& name) {
    const bool of_table = name.starts_with("_i_") || name == "meta";  // its indexes and categories
    return of_table || find_entry(key.file->id.get(), member_path(key.path, name)) != Entry::group;
  });
  return names;
}

}  // namespace gridgemm::detail::io
