// Sites that each have their own fabric, and the long links between them: the keys under `cluster.sites`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/input/keys.hpp"
#include "topology/network/fabric.hpp"

namespace lockstep::topology {

/// How far apart two sites are. At most one of these is given.
struct Separation {
  std::optional<std::string> distance;
  std::optional<Seconds> latency;
};

/// A link that differs from the rest.
struct SiteLink {
  std::vector<int> between;
  std::optional<ByteRate> bandwidth;
  Separation separation;
};

struct Sites {
  int count = 1;
  ByteRate bandwidth;
  Separation separation;
  std::vector<SiteLink> links;
  std::optional<Bytes> window;
};

void describe(Keys& keys, SiteLink& link);
void describe(Keys& keys, Sites& sites);

void check(const Sites& sites, Problems& problems);

// These need keys that have been checked.

/// One way. Nothing if it is not given.
std::optional<Seconds> latency_of(const Separation& separation);

/// A cable between every two sites, whose ends are the sites' numbers.
std::vector<Cable> cables_between(const Sites& sites);

}  // namespace lockstep::topology
