#include "files/inputs.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "core/error.hpp"
#include "driver/gram.hpp"
#include "io/naming.hpp"
#include "routines/gemm/limits.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {
namespace {

using Set = std::optional<InputSet>;

Set open_if(bool wanted, Context& context, const std::string& name, const Reading& reading) {
  return wanted ? Set(InputSet::open(context.comm(), name, reading)) : std::nullopt;
}

Reading for_mask(Reading reading) {
  reading.may_narrow = true;
  reading.as_mask = true;
  return reading;
}

void for_each_file(std::initializer_list<const Set*> sets, const std::function<void(InputMatrix&)>& use) {
  for (const Set* set : sets) {
    if (!*set) continue;
    for (const auto& [name, file] : (*set)->members) use(*file);
  }
}

/// A lone dataset serves every member.
std::shared_ptr<InputMatrix> file_of(const Set& set, const std::string& member) {
  return set ? set->members.at(set->group ? member : "") : nullptr;
}

/// Says which of `other`'s names `group` lacks, if any.
std::string lacking(const InputSet& group, const InputSet& other) {
  std::vector<std::string> names;
  for (const auto& [name, file] : other.members) {
    if (!group.members.contains(name)) names.push_back(name);
  }
  return names.empty() ? "" : fmt::format("; {} lacks {}", group.name, io::first_few(names));
}

/// Whether two names, each FILE:/DATASET, lead to one dataset or group. Collective.
bool same_entry(const Communicator& comm, const std::string& one, const std::string& other) {
  const auto same = [&] {
    const io::MatrixName x = io::split_name(one);
    const io::MatrixName y = io::split_name(other);
    std::error_code gone;
    return x.dataset == y.dataset && std::filesystem::equivalent(x.file, y.file, gone);
  };
  return comm.max(Index{comm.rank() == 0 && same()}) == 1;
}

void validate(const FileProduct& job) {
  if (job.c.empty() && job.beta != 0.0) throw bad_input("--beta needs the matrix that it scales: give --c");
  if (!(job.checkpoint.value_or(0) >= 0)) throw bad_input("--checkpoint cannot be negative");
  if (job.reduce < Reduction::none || job.reduce > Reduction::sumsq) throw bad_input("--reduce is unknown");
}

}  // namespace

Reading reading_for(Context& context, bool column_major, bool row_major, bool may_narrow) {
  // Under a cap that leaves next to nothing, a cache would only move the smallest cap that works.
  const Index cache = std::min(context.comm().min(context.team().host_budget().cap()) / 16, 128 * MiB);
  Reading reading{
      .cache_bytes = cache < 64 * KiB ? 0 : cache, .may_narrow = may_narrow, .readers = context.copiers()};
  context.comm().agree([&] { reading.order = given_order(column_major, row_major); });
  return reading;
}

FileInputs::FileInputs(Context& context, const FileProduct& job, bool with_result,
                       std::shared_ptr<const io::Update> update, bool keeps_order,
                       std::span<const ChainFactor> between)
    : reading_(reading_for(context, job.column_major, job.row_major, job.type || with_result)),
      writing_{
          job.overwrite, job.compress,
          with_result ? Convention{} : Convention::of_output(context.comm(), job.result, job.column_major),
          std::move(update)},
      a_(open_if(true, context, job.a, reading_)),
      b_(open_if(!job.b.empty(), context, job.b, reading_)),
      c_(open_if(!job.c.empty(), context, job.c, reading_)),
      inner_(open_if(!job.inner.empty(), context, job.inner, reading_)),
      rows_(open_if(!job.rows.empty(), context, job.rows, for_mask(reading_))),
      result_(open_if(with_result, context, job.result, reading_)),
      masks_(context.team().host_budget()) {
  Index cache_bytes = 0;
  for (const ChainFactor& factor : between) {
    Reading reading = reading_;
    reading.cache_bytes /= std::ssize(between);
    for_each_file({&between_.emplace_back(open_if(true, context, factor.name, reading))},
                  [&](const InputMatrix& file) { cache_bytes += file.cache_bytes(); });
  }
  for (const Set* set : {&a_, &b_, &c_, &inner_, &rows_, &result_}) {
    Index most = 0;
    for_each_file({set}, [&](const InputMatrix& file) { most = std::max(most, file.cache_bytes()); });
    cache_bytes += most;
    grouped_ = grouped_ || (set != &result_ && *set && (*set)->group);
  }
  context.team().release();
  if (job.overwrite && !with_result) find_replaced(context.comm(), job, keeps_order);
  const bool one_entry = b_ && same_entry(context.comm(), a_->home, b_->home);
  bool real_weights = true;
  for_each_file({&inner_}, [&](const InputMatrix& file) { real_weights &= !is_complex(file.header().type); });
  context.comm().agree([&] {
    validate(job);
    caches_ = context.team().host_budget().reserve(cache_bytes);
    choose_type(job);
    validate(job.choices, context.team().size());
    if (!between.empty()) return fit_chain(job, between);
    for (const std::string& member : match_members()) {
      const Datasets datasets{file_of(a_, member),     file_of(b_, member),    file_of(c_, member),
                              file_of(inner_, member), file_of(rows_, member), file_of(result_, member)};
      Batch& batch =
          batches_.emplace_back(make_batch(datasets, job, writing_.convention, member, masks_)).batch;
      if (may_mirror(job.beta, job.choices, job.checkpoint.has_value()))
        batch.gram = gram_of(batch, real_weights, [&] { return one_entry; });
      const Shape shape = batch.shape();
      validate(shape, type_);
      validate_math(job.choices, shape, type_);
    }
  });
}

std::vector<std::pair<std::string, const Set*>> FileInputs::operands() const {
  std::vector<std::pair<std::string, const Set*>> all{{"a", &a_}};
  for (const Set& set : between_) all.emplace_back("", &set);
  all.emplace_back("b", &b_);
  for (std::size_t i = 0; i < all.size() && !between_.empty(); ++i) all[i].first = fmt::format("a{}", i + 1);
  all.insert(all.end(), {{"c", &c_}, {"inner", &inner_}, {"rows", &rows_}});
  std::erase_if(all, [](const auto& operand) { return !*operand.second; });
  return all;
}

void FileInputs::fit_chain(const FileProduct& job, std::span<const ChainFactor> between) {
  auto sets = operands();
  sets.emplace_back("result", &result_);
  for (const auto& [role, set] : sets) {
    if (*set && (*set)->group) throw bad_input("{} is a group, but a chain takes datasets", (*set)->name);
  }
  std::vector files{file_of(a_, "")};
  std::vector ops{job.op_a};
  for (std::size_t i = 0; i < between.size(); ++i) {
    files.push_back(file_of(between_[i], ""));
    ops.push_back(between[i].op);
  }
  files.push_back(file_of(b_, ""));
  ops.push_back(job.op_b);
  factors_ = chain_factors(files, ops);
  const Datasets ends{.a = files.front(),
                      .b = files.back(),
                      .c = file_of(c_, ""),
                      .result = file_of(result_, ""),
                      .ends_of_chain = true};
  batches_.push_back(make_batch(ends, job, writing_.convention, "", masks_));
}

void FileInputs::find_replaced(const Communicator& comm, const FileProduct& job, bool keeps_order) {
  std::vector<const InputSet*> sets;
  std::vector<std::string> homes;
  for (const auto& [role, set] : operands()) homes.push_back(sets.emplace_back(&**set)->home);
  const std::vector<Replaced> found = overlaps(comm, job.result, homes);
  for (std::size_t i = 0; i < sets.size(); ++i) {
    in_place_ = in_place_ || found[i] != Replaced::none;
    if (found[i] != Replaced::whole || !keeps_order || writing_.convention.matlab) continue;
    std::optional<Order> order;
    for (const auto& [name, file] : sets[i]->members) {
      if (file->extents().size() < 2) continue;
      if (order.value_or(file->origin().order) != file->origin().order) {
        throw Error(Status::bad_input,
                    sets[i]->name +
                        ": its members are stored in both orders, which an update in place would not keep; "
                        "write to another group",
                    true);
      }
      order = file->origin().order;
    }
    writing_.convention.order = order.value_or(writing_.convention.order);
  }
}

std::vector<std::string> FileInputs::match_members() const {
  if (result_ && result_->group != grouped_) {
    throw bad_input("{} is a {}, but the product is a {}", result_->name, grouped_ ? "dataset" : "group",
                    grouped_ ? "group" : "dataset");
  }
  const InputSet* first = nullptr;
  for (const Set* set : {&a_, &b_, &c_, &inner_, &rows_, &result_}) {
    if (!*set || !(*set)->group) continue;
    if (first == nullptr) first = &**set;
    const std::string missing = lacking(*first, **set) + lacking(**set, *first);
    if (!missing.empty())
      throw bad_input("the groups {} and {} do not match{}", first->name, (*set)->name, missing);
  }
  if (first == nullptr) return {""};
  std::vector<std::string> names;
  for (const auto& [name, file] : first->members) names.push_back(name);
  return names;
}

void FileInputs::choose_type(const FileProduct& job) {
  type_ = product_type(Type::f32, job.alpha, job.beta);
  const auto promote = [&](const InputMatrix& file) { type_ = common_type(type_, file.header().type); };
  for_each_file({&a_, &b_, &c_}, promote);
  for (const Set& set : between_) for_each_file({&set}, promote);
  for_each_file({&inner_}, [&](const InputMatrix& file) {
    if (!file.integral()) promote(file);
  });
  // A result is held to the precision in which it is stored; in a group, to the least.
  bool wide = result_ || is_double(type_);
  for_each_file({&result_}, [&](const InputMatrix& file) {
    promote(file);
    wide = wide && is_double(file.header().type);
  });
  type_ = job.type.value_or(make_type(is_complex(type_), wide));
  validate_scalars(job.alpha, job.beta, type_);
  const auto convert = [&](InputMatrix& file) { file.read_as(type_); };
  for_each_file({&a_, &b_, &c_, &inner_, &result_}, convert);
  for (const Set& set : between_) for_each_file({&set}, convert);
}

std::vector<Outcome::Input> FileInputs::described() const {
  std::vector<Outcome::Input> inputs;
  auto sets = operands();
  sets.emplace_back("result", &result_);
  for (const auto& [role, set] : sets) {
    if (!*set || (*set)->members.empty()) continue;
    const auto& members = (*set)->members;
    const auto overriding = std::ranges::find_if(members, [&](const auto& member) {
      return overrides(reading_.order, member.second->origin().order, member.second->extents());
    });
    const InputMatrix& file = *(overriding != members.end() ? overriding : members.begin())->second;
    inputs.push_back(
        {role, file.name(), shown(file), file.origin().element, file.origin().order, file.origin().producer});
  }
  return inputs;
}

PendingOutput::Attributes FileInputs::names() const {
  PendingOutput::Attributes names;
  for (const auto& [role, set] : operands()) names.emplace_back(role, (*set)->name);
  return names;
}

}  // namespace gridgemm::detail
