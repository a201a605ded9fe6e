#include "io/dataset/virtual.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "io/dataset/storage.hpp"
#include "io/formats/producer.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail::io {
namespace {

constexpr int most_depth = 8;

/// What a call gives that first says how long its text is.
std::string text_from(const std::function<ssize_t(char*, std::size_t)>& get) {
  std::string text(check(get(nullptr, 0)), '\0');
  check(get(text.data(), text.size() + 1));
  return text;
}

Error unverifiable(const char* cause) { return bad_input("{}; copy it into an ordinary dataset", cause); }

/// In a source's names, "%%" stands for "%". Any other "%" belongs to an unlimited mapping.
std::string unescaped(std::string name) {
  for (std::size_t at = name.find("%%"); at != std::string::npos; at = name.find("%%", at + 1))
    name.erase(at, 1);
  return name;
}

bool is_unlimited(hid_t space) {
  if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(space) <= 0) return false;
  std::vector<hsize_t> sizes(std::size_t{2} * H5S_MAX_RANK);
  check(H5Sget_regular_hyperslab(space, nullptr, nullptr, sizes.data(), &sizes[H5S_MAX_RANK]));
  return std::ranges::count(sizes, H5S_UNLIMITED) > 0;
}

/// Whether a dataset of these extents has `count` values where `space` selects.
bool supplies(const Extents& extents, hid_t space, Index count) {
  if (H5Sget_select_type(space) == H5S_SEL_ALL) {
    double all = 1;
    for (const Index extent : extents) all *= double(extent);
    return all == double(count);
  }
  if (H5Sget_simple_extent_ndims(space) != std::ssize(extents)) return false;
  const Block bounds = bounds_of(space);
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (bounds.start[axis] + bounds.size[axis] - 1 >= hsize_t(extents[axis])) return false;
  }
  return true;
}

fs::path file_of(hid_t dataset) {
  return text_from([&](char* text, std::size_t size) { return H5Fget_name(dataset, text, size); });
}

fs::path locate(hid_t dataset, const fs::path& name) {
  const Id access = own(H5Dget_access_plist(dataset));
  const std::string expanded = text_from(
      [&](char* text, std::size_t size) { return H5Pget_virtual_prefix(access.get(), text, size); });
  const auto found = locate_file(name, file_of(dataset), "HDF5_VDS_PREFIX", expanded);
  if (!found)
    throw bad_input(
        "no such file; put it beside the virtual dataset's, or name its folder in HDF5_VDS_PREFIX");
  return *found;
}

/// The sources stay open, and must leave some descriptors for the rest of the job.
void expect_spare_descriptors() {
  constexpr rlim_t spare = 64;
  rlimit limit{};
  const int next = open("/", O_PATH | O_CLOEXEC);
  if (next >= 0) close(next);
  if (next < 0 || (getrlimit(RLIMIT_NOFILE, &limit) == 0 && next + spare > limit.rlim_cur))
    throw bad_input("is one open file too many; raise the limit with ulimit -n");
}

/// HDF5 converts a source to the virtual dataset's type, and says nothing of what that loses.
void expect_same_meaning(const Element& source, const Element& whole) {
  const bool plain = source.parts.size() == 1 && whole.parts.size() == 1 && !source.boolean && !whole.boolean;
  // The numbers as HDF5 sees them, whatever _Unsigned says.
  const auto widens = [&] {
    const Number from = Number::of(source.stored.get());
    const Number to = Number::of(whole.stored.get());
    return to.holds(from) && from == source.number && to == whole.number;
  };
  if (check(H5Tequal(source.stored.get(), whole.stored.get())) == 0 && !(plain && widens())) {
    throw bad_input(
        "its type ({}) does not convert exactly to the virtual dataset's ({}); give both one type",
        source.name, whole.name);
  }
  const bool unsigned_alone = whole.number.integer() && !whole.number.holds(source.number);
  if (unsigned_alone || (!source.packing.is_plain() && source.packing != whole.packing)) {
    throw bad_input(
        "has netCDF packing or missing values that the virtual dataset lacks; give both the same "
        "attributes, _FillValue among them");
  }
}

std::shared_ptr<const VirtualSource> inspect_source(hid_t dataset, const std::string& file_name,
                                                    const std::string& path, Description& whole, int depth) {
  expect_spare_descriptors();
  Links links;
  ObjectPtr object = links.root(file_name == "." ? file_of(dataset) : locate(dataset, file_name));
  for (const std::string& name : path_names(path)) {
    if (object) object = links.child(object, name);
  }
  if (!object || object->kind != Entry::dataset)
    throw bad_input("no such dataset; restore it, or map the virtual dataset anew");
  const hid_t opened = object->id.get();
  const auto extents = extents_of(opened);
  Description source;
  source.extents.assign(extents.begin(), extents.end());
  source.element = inspect_element(opened, true);
  expect_same_meaning(source.element, whole.element);
  inspect_storage(opened, source, depth + 1);
  const Variable variable = interpret(links, object);
  if (const auto order = variable.order_in_doubt ? Order::column_major : variable.order)
    source.source_orders = {*order};
  if (extents.size() > 1) whole.source_orders.merge(source.source_orders);
  return std::make_shared<VirtualSource>(VirtualSource{object->file, object->path, std::move(source)});
}

/// How many elements these selections of one dataspace cover between them.
Index covered_by(std::vector<Id> spaces) {
  for (const Id& space : spaces) {
    if (H5Sget_select_type(space.get()) == H5S_SEL_ALL) return selected(space.get());
  }
  // Merging in pairs keeps this quick for thousands.
  for (std::size_t step = 1; step < spaces.size(); step *= 2) {
    for (std::size_t i = 0; i + step < spaces.size(); i += 2 * step)
      spaces[i] = own(H5Scombine_select(spaces[i].get(), H5S_SELECT_OR, spaces[i + step].get()));
  }
  return spaces.empty() ? 0 : selected(spaces[0].get());
}

}  // namespace

void inspect_virtual(hid_t dataset, hid_t creation, Description& matrix, int depth) {
  if (depth == most_depth) throw unverifiable("is a source of itself, or is nested too deeply");
  std::size_t count = 0;
  check(H5Pget_virtual_count(creation, &count));
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const VirtualSource>> sources;
  const auto found = std::make_shared<VirtualLayout>();
  matrix.sources = found;
  std::vector<Id> targets;
  for (std::size_t i = 0; i < count; ++i) {
    Id target = own(H5Pget_virtual_vspace(creation, i));
    if (is_unlimited(target.get()))
      throw unverifiable(
          "is virtual with an unlimited mapping, where a missing source cannot be told from the end");
    const Index values = selected(target.get());
    if (values == 0) continue;
    const auto name = [&](auto get) {
      return unescaped(text_from([&](char* text, std::size_t size) { return get(creation, i, text, size); }));
    };
    const std::pair key{name(H5Pget_virtual_filename), name(H5Pget_virtual_dsetname)};
    auto& source = sources[key];
    Id part = own(H5Pget_virtual_srcspace(creation, i));
    about(fmt::format("its source {}:{}", key.first, key.second), [&] {
      if (!source) source = inspect_source(dataset, key.first, key.second, matrix, depth);
      if (!supplies(source->matrix.extents, part.get(), values)) {
        throw bad_input("is {}, which is not the shape that was mapped; map the virtual dataset anew",
                        format_extents(source->matrix.extents));
      }
    });
    if (!supplies(matrix.extents, target.get(), values))
      throw unverifiable("maps values outside its own shape");
    // A mapping records the selection, but not the source's shape.
    check(H5Sextent_copy(part.get(), space_of(source->matrix.extents).get()));
    found->mappings.push_back({source, std::move(part), own(H5Scopy(target.get())), bounds_of(target.get())});
    targets.push_back(std::move(target));
  }

  const Index all = selected(dataspace_of(dataset).get());
  const Index covered = covered_by(std::move(targets));
  if (covered == all) return;
  if (covered == 0) throw bad_input("is virtual, and no source was ever mapped; map its values");
  accept_gaps(dataset, fmt::format("is virtual, and only {} of its {} values have a source", covered, all));
  const hid_t type = matrix.element.stored.get();
  found->fill.resize(H5Tget_size(type));
  check(H5Pget_fill_value(creation, type, found->fill.data()));
}

// NOLINTBEGIN(misc-no-recursion): most_depth bounds it
bool has_stale_files(const Description& matrix) {
  if (!matrix.sources) return std::ranges::any_of(matrix.raw_files, &FileWatch::stale);
  std::set<const VirtualSource*> sources;
  for (const VirtualMapping& mapping : matrix.sources->mappings) {
    const VirtualSource& source = *mapping.source;
    if (sources.insert(&source).second && (source.file->watch.stale() || has_stale_files(source.matrix)))
      return true;
  }
  return false;
}
// NOLINTEND(misc-no-recursion)

}  // namespace gridgemm::detail::io
