#pragma once

#include <list>

#include "driver/context.hpp"
#include "driver/multiplier.hpp"

namespace gridgemm::detail {

/// Plans products around the layouts that a caller's matrices have, and keeps the last few plans.
class PlanCache {
 public:
  struct Planned {
    Multiplier& multiplier;  ///< valid until another product is planned
    Residence for_old_c;     ///< where the check's copy has room
  };

  /// `context` must outlive this.
  explicit PlanCache(Context& context) : context_(context) {}

  /// Also frees the team's scratch, if the plan needs its room. Collective, and throws on all ranks.
  Planned plan(const Product& given, const Choices& choices, bool check, bool gram);

 private:
  struct Key {
    Problem problem;
    Choices choices;
    bool check;
    Index memory;
    Index host_memory;
    bool operator==(const Key& other) const;
  };

  struct Entry {
    Key key;
    Multiplier multiplier;
  };

  Key key_for(const Problem& problem, const Choices& choices, bool check);
  Entry* find(const Key& key);
  Entry& entry_for(const Key& key);
  Entry& entry_within_free_memory(const Problem& problem, const Choices& choices, bool check, bool keeps_c);

  Context& context_;
  std::list<Entry> recent_;
};

}  // namespace gridgemm::detail
