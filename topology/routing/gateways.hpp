// Which NICs carry the traffic between two domains. With PXN, a message leaves by the NIC on the receiver's
// rail. Otherwise the GPUs use their own where the fabric joins them, and those of other GPUs where it does
// not. Traffic reaches another GPU's NIC over the scale-up links.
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

  explicit Gateways(const Network& network, bool pxn = false);

  /// NICs of one island reach each other over live cables. A dead NIC is an island alone.
  int island_of(int nic) const { return island_of_nic_[nic]; }

  /// The nearest way from a GPU's lane into an island, if its domain has any.
  std::optional<Gateway> towards(GpuId gpu, int lane, int island) const;

  /// The nearest NIC that works, if the GPU's domain has any.
  std::optional<Gateway> any(GpuId gpu, int lane) const;

  /// The place in the sender's node from which traffic to `receiver` would best leave; -1 without PXN.
  int rail_of(GpuId receiver) const { return pxn_ ? receiver % network_.nodes().gpus : -1; }

  /// As `towards`, but by the NIC on `rail` if the GPU can hand its traffic over to that NIC's own.
  std::optional<Gateway> along(int rail, GpuId gpu, int lane, int island) const;

  /// The way out of the sender's domain and into the receiver's. The sender relays if either must.
  std::optional<std::pair<Gateway, Gateway>> between(GpuId from, GpuId to, int lane) const;

 private:
  /// The first NIC that `accept` takes: the lane's own, then the rest of its node, then of its domain.
  template <class Accept>
  std::optional<Gateway> nearest(GpuId gpu, int lane, Accept accept) const;

  bool joined_by_nvlink(GpuId one, GpuId other) const;

  const Network& network_;
  bool pxn_;
  std::vector<int> island_of_nic_;
};

}  // namespace lockstep::topology
