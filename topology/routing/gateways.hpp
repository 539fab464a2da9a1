// Which NICs carry the traffic between two domains: the GPUs' own where the fabric joins them, and otherwise
// those of other GPUs, which relay it over the scale-up links.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "topology/network/network.hpp"

namespace lockstep::topology {

class Gateways {
 public:
  struct Gateway {
    GpuId gpu = 0;
    int nic = 0;
  };

  explicit Gateways(const Network& network);

  /// NICs of one island reach each other over live cables. A dead NIC is an island alone.
  int island_of(int nic) const { return island_of_nic_[nic]; }

  /// The nearest way from a GPU's lane into an island, if its domain has any.
  std::optional<Gateway> towards(GpuId gpu, int lane, int island) const;

  /// The way out of the sender's domain and into the receiver's. The sender relays if it can, as with
  /// NCCL's PXN.
  std::optional<std::pair<Gateway, Gateway>> between(GpuId from, GpuId to, int lane) const;

 private:
  /// The first NIC that `accept` takes: the lane's own, then the rest of its node, then of its domain.
  template <class Accept>
  std::optional<Gateway> nearest(GpuId gpu, int lane, Accept accept) const;

  const Network& network_;
  std::vector<int> island_of_nic_;
};

}  // namespace lockstep::topology
