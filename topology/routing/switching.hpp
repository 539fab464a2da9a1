// How traffic crosses the switches, from one leaf to another. Each kind of routing has a file.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/progress.hpp"
#include "topology/network/network.hpp"
#include "topology/routing/link_table.hpp"

namespace lockstep::topology {

/// Where a GPU's traffic enters or leaves the fabric.
struct Terminal {
  GpuId gpu = 0;
  int lane = 0;
  int domain = 0;
  int nic = 0;
  DeviceId leaf = 0;
  /// What it sends or receives in an exchange among many.
  double amount = 1;
};

/// The terminals that it is given must be connected. The routing functions return the most switches crossed.
class Switching {
 public:
  virtual ~Switching() = default;

  /// Appends the links between switches.
  virtual int route(const Terminal& from, const Terminal& to, double weight,
                    std::vector<LinkLoad>& loads) = 0;

  /// The same for every sender and receiver of different domains, weighted by the product of their amounts.
  virtual int route_all(std::span<const Terminal> senders, std::span<const Terminal> receivers,
                        std::vector<LinkLoad>& loads) = 0;
  /// The same, for a kind that can tell how far it has come. One from outside the library need not.
  virtual int route_all_with_progress(std::span<const Terminal> senders, std::span<const Terminal> receivers,
                                      std::vector<LinkLoad>& loads, const Progress& /*progress*/) {
    return route_all(senders, receivers, loads);
  }

  virtual std::string link_name(LinkId link) const = 0;

  /// Appends the fabric's rows of Router::twin_links, given rows of leaves. Returns false if it cannot.
  virtual bool add_twins(std::span<const DeviceId> /*leaves*/, int /*rails*/,
                         std::vector<LinkId>& /*links*/) const {
    return false;
  }
};

/// These add the fabric's links to `table`. It and the network must outlive them.
std::unique_ptr<Switching> adaptive_switching(const Network& network, LinkTable& table,
                                              const FabricSpec& spec = {});
std::unique_ptr<Switching> ecmp_switching(const Network& network, LinkTable& table, int flows_per_pair,
                                          std::uint64_t seed);

}  // namespace lockstep::topology
