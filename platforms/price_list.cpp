#include "platforms/price_list.hpp"

#include <algorithm>
#include <cmath>

#include "common/limits.hpp"

namespace lockstep::platforms {
namespace {

constexpr Range dollar_range = between(0, 1e9);

}  // namespace

void describe(Keys& keys, GpuPrice& price) {
  keys.require("name", price.name, "The `name` of an accelerator");
  keys.require("usd", price.usd, "Its price, without its host and its links", dollar_range);
}

void describe(Keys& keys, LinkPrices& prices) {
  keys.require("rate", prices.rate, "The line rate that these prices are for", at_least(1));
  keys.require("infiniband_port", prices.infiniband_port, "A port of an InfiniBand switch", dollar_range);
  keys.require("ethernet_port", prices.ethernet_port, "A port of an Ethernet switch", dollar_range);
  keys.require("nic", prices.nic, "A NIC", dollar_range);
  keys.require("copper", prices.copper, "A copper cable", dollar_range);
  keys.require("transceiver", prices.transceiver, "One of the two transceivers of an optical cable",
               dollar_range);
}

void describe(Keys& keys, PriceList& prices) {
  keys.optional("name", prices.name, "The name of the price list in results");
  keys.optional("description", prices.description, "One line about the prices, for people");
  keys.optional("gpu", prices.gpu,
                "The price of the cluster's accelerator. By default it is looked up in `gpus`", dollar_range);
  keys.require(
      "gpus", prices.gpus,
      "The prices of accelerators, by name. Those that it lacks keep the prices of the preset `2026-10`");
  keys.require("host", prices.host, "The CPUs, memory, disks and chassis that go with each GPU",
               dollar_range);
  keys.require("scale_up_in_node", prices.scale_up_in_node,
               "Scale-up links such as NVLink inside a node, for each GB/s of each GPU", dollar_range);
  keys.require("scale_up_in_rack", prices.scale_up_in_rack,
               "What is added to that if a domain spans nodes, for its switch trays and copper",
               dollar_range);
  keys.require("scale_up_between_racks", prices.scale_up_between_racks,
               "What is added to both if a domain is larger than `rack_gpus`, for optics and a second tier",
               dollar_range);
  keys.require("rack_gpus", prices.rack_gpus, "The most GPUs that copper can join", between(1, limits::gpus));
  keys.require("links", prices.links, "The parts of the scale-out fabric at each rate, from the slowest up");
  keys.optional("copper_tiers", prices.copper_tiers,
                "The tiers whose cables are copper, such as [\"nic\"]. The others are optical. By default "
                "the NICs' cables are copper, unless the fabric has rails or comes from a file");
  keys.require("storage", prices.storage, "The shared storage, for each GB/s that the nodes can use",
               dollar_range);
  keys.require("power", prices.power, "The site's power and cooling plant, for each watt", dollar_range);
}

void check(const PriceList& prices, Problems& problems) {
  if (prices.links.empty() || std::ranges::adjacent_find(prices.links, std::greater_equal{},
                                                         &LinkPrices::rate) != prices.links.end()) {
    problems.add("cluster.prices.links", "list one or more rates, each once, from the slowest up");
  }
}

double PriceList::of_link(double LinkPrices::*part, ByteRate rate) const {
  const auto above = std::ranges::lower_bound(links, rate, {}, &LinkPrices::rate);
  if (above == links.begin() || above == links.end()) {
    const LinkPrices& nearest = above == links.end() ? links.back() : links.front();
    return nearest.*part * (rate / nearest.rate);
  }
  const LinkPrices& below = *(above - 1);
  return std::lerp(below.*part, (*above).*part, (rate - below.rate) / (above->rate - below.rate));
}

}  // namespace lockstep::platforms
