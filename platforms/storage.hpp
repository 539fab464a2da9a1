// Where checkpoints go: a store that all nodes share, and each node's own disks.
#pragma once

#include <optional>

#include "common/input/keys.hpp"
#include "common/units.hpp"

namespace lockstep::platforms {

struct Storage {
  ByteRate bandwidth;
  std::optional<ByteRate> read_bandwidth;
  ByteRate node_bandwidth;
  bool shares_fabric = false;
  ByteRate local_disk_bandwidth;
  /// In US dollars.
  double price_per_gib_month = 0;
};

void describe(Keys& keys, Storage& storage);

}  // namespace lockstep::platforms
