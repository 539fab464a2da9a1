// What the installed machine costs to buy, from its parts.
#pragma once

#include <optional>
#include <string>

#include "common/input/json.hpp"
#include "platforms/cluster.hpp"
#include "topology/network/network.hpp"

namespace lockstep::platforms {

/// In US dollars.
struct Capital {
  /// With their hosts and the links inside a node. Nothing if the price list lacks the GPU.
  std::optional<double> gpus;
  /// These four are the fabric. `scale_up` is what joins the nodes of a domain.
  double switches = 0;
  double cables = 0;
  double nics = 0;
  double scale_up = 0;
  double storage = 0;
  double power = 0;
  /// At the meter, with every GPU at its full power.
  double power_mw = 0;
  Warnings warnings;

  double fabric() const { return switches + cables + nics + scale_up; }
  std::optional<double> total() const;
};

/// `network` is that of the resolved `cluster`.
Capital capital_of(const Cluster& cluster, const topology::Network& network);

/// The `capital` object of a result.
Json to_json(const Capital& capital);

}  // namespace lockstep::platforms
