// What the parts of a cluster cost to buy, in US dollars.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/input/keys.hpp"
#include "common/units.hpp"

namespace lockstep::platforms {

/// The preset whose prices apply unless a scenario says otherwise.
constexpr const char* usual_prices = "2026-10";

struct GpuPrice {
  std::string name;
  double usd = 0;
};

struct LinkPrices {
  ByteRate rate;
  double infiniband_port = 0;
  double ethernet_port = 0;
  double nic = 0;
  double copper = 0;
  double transceiver = 0;
};

struct PriceList {
  std::optional<std::string> name;
  std::optional<std::string> description;
  std::optional<double> gpu;
  std::vector<GpuPrice> gpus;
  double host = 0;

  /// For each GB/s of each GPU. A link that leaves the rack pays all three.
  double scale_up_in_node = 0;
  double scale_up_in_rack = 0;
  double scale_up_between_racks = 0;
  int rack_gpus = 0;

  std::vector<LinkPrices> links;
  std::optional<std::vector<std::string>> copper_tiers;
  double storage = 0;
  double power = 0;

  /// Between the listed rates, prices lie on a line. Outside them, they are in proportion to the rate.
  double of_link(double LinkPrices::*part, ByteRate rate) const;
};

void describe(Keys& keys, GpuPrice& price);
void describe(Keys& keys, LinkPrices& prices);
void describe(Keys& keys, PriceList& prices);

void check(const PriceList& prices, Problems& problems);

}  // namespace lockstep::platforms
