#include "io/formats/lookup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "io/first_rank.hpp"
#include "io/formats/marks.hpp"
#include "io/formats/sliced_name.hpp"
#include "io/output.hpp"

namespace gridgemm::detail {
namespace io {
namespace {

/// The same for all of an object's hard links.
std::pair<fs::path, hobj_ref_t> address_of(const Object& object) {
  hobj_ref_t address{};
  check(H5Rcreate(&address, object.id.get(), ".", H5R_OBJECT, H5I_INVALID_HID));
  return {object.file->real_path, address};
}

ObjectPtr listed_child(Links& links, const ObjectPtr& group, const std::string& name) {
  ObjectPtr object = links.child(group, name);
  if (!object) throw bad_input("is damaged: its group lists it, but does not hold it");
  return object;
}

/// Why `work` was refused, if it was. A disk's error says nothing of an entry, so it is thrown.
std::string refusal_of(const std::function<void()>& work) {
  try {
    work();
    return "";
  } catch (const Error& error) {
    if (error.cause() == Cause::disk) throw;
    return error.what();
  }
}

/// The first of these that a file has must be the only one of its kind, for FILE alone to mean it. An
/// unreadable matrix is of the first kind too, and so is an entry that cannot even be opened.
enum class Standing { matrix, unreadable_matrix, vector_or_stack, scalar, none };

Standing standing_of(const Variable& variable, const Extents& extents) {
  if (is_dimension_scale(*variable.object)) return Standing::none;
  if (extents.empty() || (variable.no_scalars && extents == Extents{1, 1})) return Standing::scalar;
  return extents.size() == 2 ? Standing::matrix : Standing::vector_or_stack;
}

/// Whether it is a matrix of numbers, for all that can be told without reading it.
bool looks_like_matrix(hid_t dataset) {
  return extents_of(dataset).size() == (has_complex_axis(dataset) ? 3 : 2) &&
         element_class(dataset) != H5T_STRING;
}

std::string attribute_of(const Communicator& comm, MatrixName (*split)(const std::string&),
                         const std::string& name, const char* key) {
  std::string value;
  on_first_rank(comm, [&] {
    look_into(split(name), [&](const Object& object) { value = text_mark(object.id.get(), key); });
  });
  return comm.broadcast(value);
}

}  // namespace

struct Lookup::Candidate : Listed {
  Standing standing = Standing::none;
  std::string home;
  bool linked = false;
};

ObjectPtr Lookup::walk(const std::string& path) {
  ObjectPtr object = root_;
  for (const std::string& name : path_names(path)) {
    if (object) object = find_field(links_, object, name);
  }
  return object;
}

ObjectPtr Lookup::find_object(const std::string& path) {
  ObjectPtr object = walk(path);
  if (!object) throw bad_input("no such dataset; {}", describe(candidates("/", root_)));
  return object;
}

Variable Lookup::find(const std::string& path) { return interpret(links_, find_object(path)); }

std::vector<std::string> Lookup::members(const Variable& group) {
  std::vector<std::string> names = list_members(group.object->id.get(), ".");
  std::erase_if(names, [&](const std::string& name) {
    bool hidden = false;
    refusal_of([&] {
      const ObjectPtr object = links_.child(group.object, name);
      hidden = object && object->parent == group.object && is_bookkeeping(*object);
    });
    return hidden;
  });
  return names;
}

Variable Lookup::member(const Variable& group, const std::string& name) {
  return interpret(links_, listed_child(links_, group.object, name));
}

Found Lookup::matrix(const Variable& variable) {
  if (variable.is_group()) throw bad_input("is a group, not a dataset; {}", describe(candidates("/", root_)));
  return inspect_variable(variable);
}

Found Lookup::inspect_variable(const Variable& variable) const {
  const Object& object = *variable.object;
  Description matrix = variable.empty
                           ? inspect_empty(object.id.get(), *variable.empty, variable.empty_element)
                           : inspect(object.id.get(), reading_.may_narrow);
  if (variable.order_in_doubt && !reading_.order && matrix.extents.size() > 1)
    throw bad_input("{}", with_option_names(variable.order_in_doubt));
  Extents extents = variable.no_scalars && matrix.extents.empty() ? Extents{1, 1} : matrix.extents;
  Origin origin{variable.order.value_or(reading_.order.value_or(Order::row_major)), variable.producer,
                matrix.element.name};
  // Its maker may or may not have known the order of what it maps.
  const bool as_sources = matrix.source_orders.size() == matrix.source_orders.count(origin.order);
  if (!variable.order && !as_sources && matrix.extents.size() > 1) {
    throw bad_input(
        "is virtual and has no marker, but a source is {}; set its attrs['gridgemm_order'] to 'column-major' "
        "if h5py shows its transpose, and otherwise to 'row-major'",
        origin.order == Order::row_major ? "column-major" : "row-major");
  }
  return {object.file, object.path, std::move(matrix), std::move(extents), std::move(origin)};
}

std::vector<Lookup::Candidate> Lookup::candidates(const std::string& path, const ObjectPtr& start) {
  struct Pending {
    std::string name;
    ObjectPtr group;  ///< and its link, which is followed only when its turn comes
    std::string link;
    bool linked = false;
  };
  std::vector<Candidate> entries;
  std::map<std::pair<fs::path, hobj_ref_t>, std::string> groups;
  std::deque<Pending> pending{{path, start, ""}};

  const auto descend = [&](const Pending& next, const ObjectPtr& group,
                           const std::vector<std::string>& names) {
    const auto [first, fresh] = groups.try_emplace(address_of(*group), next.name);
    if (!fresh) throw bad_input("is another name for the group {}", first->second);
    for (const std::string& name : names)
      pending.push_front({member_path(next.name, name), group, name, next.linked});
  };
  // If it throws, the entry keeps the standing that it had by then.
  const auto visit = [&](Pending& next, Candidate& entry) {
    entry.standing = Standing::unreadable_matrix;
    const ObjectPtr object = next.link.empty() ? next.group : listed_child(links_, next.group, next.link);
    entry.standing = Standing::none;
    const bool through_link =
        !next.link.empty() && (object->parent != next.group || object->name != next.link);
    if (!through_link && !next.link.empty() && is_bookkeeping(*object)) return;
    // Links wait, so that a group is listed under its own name.
    if (through_link && !std::exchange(next.linked, true)) return pending.push_back(next);

    if (const auto names = other_members(links_, object); !names.empty()) descend(next, object, names);
    if (is_matrix_in_parts(links_, object)) entry.standing = Standing::unreadable_matrix;
    const Variable variable = interpret(links_, object);
    if (variable.is_group()) {
      const auto names = list_members(variable.object->id.get(), ".");
      descend(next, variable.object, names);
      if (names.empty() && !next.link.empty()) throw bad_input("is an empty group");
      return;
    }
    if (looks_like_matrix(variable.object->id.get())) entry.standing = Standing::unreadable_matrix;
    const Found found = inspect_variable(variable);
    entry = {{next.name, found.extents, found.origin, ""},
             standing_of(variable, found.extents),
             variable.object->home(),
             next.linked};
    if (found.origin.order == Order::column_major) std::ranges::reverse(entry.shape);
  };
  while (!pending.empty()) {
    Pending next = std::move(pending.front());
    pending.pop_front();
    Candidate entry;
    const std::string refusal = refusal_of([&] { visit(next, entry); });
    if (!refusal.empty()) static_cast<Listed&>(entry) = {.name = next.name, .refusal = refusal};
    if (!entry.name.empty()) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, {}, &Listed::name);
  return entries;
}

std::string Lookup::describe(const std::vector<Candidate>& entries) {
  std::vector<std::string> matrices;
  const Candidate* refused = nullptr;
  for (const Candidate& entry : entries) {
    if (!entry.refusal.empty()) {
      if (refused == nullptr || entry.standing < refused->standing) refused = &entry;
    } else if (entry.standing != Standing::none) {
      matrices.push_back(fmt::format("{} ({})", entry.name, format_extents(entry.shape)));
    }
  }
  std::string text =
      "the file holds " + (matrices.empty() ? "no matrix that can be read" : first_few(matrices));
  if (refused != nullptr && (matrices.empty() || refused->standing == Standing::unreadable_matrix))
    text += fmt::format("; {} {}", refused->name, refused->refusal);
  return text;
}

std::string Lookup::only_matrix() {
  const auto entries = candidates("/", root_);
  Standing best = Standing::none;
  for (const Candidate& entry : entries) best = std::min(best, entry.standing);
  if (best == Standing::none || best == Standing::unreadable_matrix) throw bad_input("{}", describe(entries));

  const Candidate* only = nullptr;
  for (const Candidate& entry : entries) {
    const bool unreadable = entry.standing == Standing::unreadable_matrix;
    if (entry.standing != best && !unreadable) continue;
    if (unreadable || (only != nullptr && only->home != entry.home))
      throw bad_input("{}; name one, as FILE:DATASET", describe(entries));
    if (only == nullptr || only->linked) only = &entry;
  }
  return only->name;
}

std::vector<Listed> Lookup::list(const std::string& path) {
  const auto entries = candidates(path, find_object(path));
  return {entries.begin(), entries.end()};
}

void look_into(const MatrixName& name, const std::function<void(const Object&)>& look) {
  const QuietErrors quiet;
  try {
    Lookup lookup(name.file, {});
    look(*lookup.find(name.dataset.empty() ? lookup.only_matrix() : name.dataset).object);
  } catch (const Error& error) {
    if (error.cause() == Cause::disk)
      throw reworded(error, name.text() + ": " + error.what(), Status::failure);
  }
}

}  // namespace io

std::string input_attribute(const Communicator& comm, const std::string& name, const char* key) {
  const auto whole_array = [](const std::string& typed) { return io::split_input_name(typed).array; };
  return io::attribute_of(comm, whole_array, name, key);
}

std::string output_attribute(const Communicator& comm, const std::string& name, const char* key) {
  return io::attribute_of(comm, io::output_name, name, key);
}

}  // namespace gridgemm::detail
