#include "check/product_check.hpp"

#include "runtime/staging.hpp"

namespace gridgemm::detail {

class ProductCheck::TeamSite final : public Site {
 public:
  TeamSite(Team& team, Product product)
      : team_(team),
        product_(std::move(product)),
        claim_(Claim::of_product({product_.c.rows(), product_.c.cols(), product_.a.cols()}, product_.c.type(),
                                 product_.alpha, product_.beta)) {
    workers = team.size();
    comm = team.comm().size() > 1 ? &team.comm() : nullptr;
  }

  [[nodiscard]] const Claim& claim() const { return claim_; }

  [[nodiscard]] bool resident() const {
    return std::ranges::none_of(std::array{Role::a, Role::b, Role::old_c, Role::c},
                                [&](Role role) { return streams(role); });
  }

  /// The vectors lie in the stages, or in the scratch if that is free and larger. Loading takes the first
  /// stage.
  void take_memory(Queue on, bool scratch_is_free) {
    const Index in_stages = team_.chunk() * (resident() ? device_chunks : 1);
    const bool in_scratch = scratch_is_free && team_.scratch_bytes() > in_stages;
    queue = on;
    room = in_scratch ? std::min(team_.scratch_bytes(), device_chunks * largest_chunk) : in_stages;
    pinned_bytes = team_.chunk();
    for (Worker& worker : team_.workers()) {
      locals.push_back(
          {worker.number(), &worker.device(),
           in_scratch ? worker.scratch() : worker.stage(resident() ? Queue::load : Queue::store)});
    }
  }

  [[nodiscard]] Share owned(Role role, int worker) const override {
    const Share share = claim_.has(role) ? matrix(role).layout().share(worker) : Share{};
    return share.elements() == 0
               ? Share{}
               : Share{share.rows.slice(0, share.rows.count), share.cols.slice(0, share.cols.count)};
  }

  [[nodiscard]] bool streams(Role role) const override {
    return claim_.has(role) && !matrix(role).resident();
  }

  void for_each_block(const LocalWorker& local, Role role, const Share& part, const Visit& visit) override {
    detail::for_each_block(team_, worker_of(local), matrix(role), part,
                           [&](const View& block, const Share& positions) {
                             visit(kernels::Pages::of(block, 1, 0), positions);
                           });
  }

  std::byte* pinned(const LocalWorker& local) override { return team_.take_chunk(worker_of(local)).data; }

  void wait(const LocalWorker& local) override {
    Event& marker = worker_of(local).marker(queue);
    marker.record(queue);
    team_.await(marker);
  }

 private:
  [[nodiscard]] Worker& worker_of(const LocalWorker& local) const {
    return team_.workers()[&local - locals.data()];
  }

  [[nodiscard]] const Matrix& matrix(Role role) const {
    return role == Role::a   ? product_.a
           : role == Role::b ? product_.b
           : role == Role::c ? product_.c
                             : product_.old_c;
  }

  Team& team_;
  Product product_;
  Claim claim_;
};

ProductCheck::ProductCheck(Team& team, Product product)
    : team_(team), site_(std::make_unique<TeamSite>(team, std::move(product))) {}

ProductCheck::~ProductCheck() = default;

void ProductCheck::start_beside(const Slack& slack, double seconds) {
  const Shape& shape = site_->claim().shape;
  if (team_.workers().front().device().is_host() || shape.m * shape.n == 0 || !site_->resident()) return;
  site_->take_memory(Queue::store, false);
  team_.start([&] { test_.emplace(*site_, site_->claim()).expect(slack, seconds); });
}

Verdict ProductCheck::verdict(const Slack& slack, const Progress& progress) {
  const Claim& claim = site_->claim();
  Verdict verdict{.tolerance = Tolerance(claim.type, claim.shape.k, slack).bound()};
  if (claim.shape.m * claim.shape.n > 0) {
    if (!test_) {
      site_->take_memory(Queue::load, true);
      test_.emplace(*site_, claim);
    }
    team_.run([&] {
      test_->start(slack);
      verdict = test_->finish(progress).verdict;
    });
  }
  if (progress) progress(1);
  return verdict;
}

}  // namespace gridgemm::detail
