#include "platforms/capital.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>

#include "common/input/presets.hpp"
#include "common/text.hpp"

namespace lockstep::platforms {
namespace {

const PriceList& usual_list() {
  static const auto usual = read_preset<PriceList>(resources(), "prices", usual_prices);
  return usual;
}

const PriceList& prices_of(const Cluster& cluster) {
  return cluster.prices ? *cluster.prices : usual_list();
}

std::optional<double> listed_price(const Gpu& gpu, const PriceList& prices) {
  const auto found = std::ranges::find_if(
      prices.gpus, [&](const GpuPrice& each) { return gpu.name && same_name(each.name, *gpu.name); });
  return found == prices.gpus.end() ? std::nullopt : std::optional(found->usd);
}

std::optional<double> price_of_gpu(const Gpu& gpu, const PriceList& prices, Warnings& warnings) {
  if (const std::optional<double> own = prices.gpu ? prices.gpu : listed_price(gpu, prices)) {
    return own;
  }
  // A name that is no preset's may have been meant for this GPU, as "H100" for "h100-sxm".
  const Presets known(resources(), "gpu");
  const auto unknown =
      std::ranges::find_if(prices.gpus, [&](const GpuPrice& each) { return !known.find(each.name); });
  if (gpu.name && unknown != prices.gpus.end()) {
    warnings.push_back("cluster.prices.gpus names " + quote(unknown->name) + " but not the cluster's GPU, " +
                       quote(*gpu.name) + "; use that name to set its price");
  }
  return listed_price(gpu, usual_list());
}

/// Copper reaches a leaf only in the node's own rack, and a rail's leaf serves a whole row of racks.
std::vector<std::string> usual_copper_tiers(topology::FabricKind kind) {
  using enum topology::FabricKind;
  return kind == RailOptimized || kind == RailOnly || kind == File ? std::vector<std::string>{}
                                                                   : std::vector<std::string>{"nic"};
}

/// Alike in their tier and their rate.
struct CableLot {
  topology::CableId first = 0;
  double count = 0;
};

std::vector<CableLot> lots_of_cables(const topology::Network& network) {
  const auto level = [&](topology::DeviceId device) {
    return device < std::ssize(network.switches()) ? network.switches()[device].level : -1;
  };
  std::vector<CableLot> lots;
  std::tuple<int, int, ByteRate> last;
  for (topology::CableId id = 0; id < network.nic_cable(network.nics()); ++id) {
    const topology::Cable& cable = network.cables()[id];
    if (const std::tuple kind(level(cable.a), level(cable.b), cable.rate);
        std::exchange(last, kind) != kind) {
      lots.push_back({id});
    }
    ++lots.back().count;
  }
  return lots;
}

void add_scale_out(const Cluster& cluster, const topology::Network& network, Capital& capital) {
  const PriceList& prices = prices_of(cluster);
  const topology::Prices& flat = cluster.fabric.prices;
  const bool is_flat = flat != defaults<topology::Prices>();
  const std::vector<std::string> copper =
      prices.copper_tiers.value_or(usual_copper_tiers(cluster.fabric.kind));
  const auto port = cluster.fabric.technology == topology::Technology::InfiniBand
                        ? &LinkPrices::infiniband_port
                        : &LinkPrices::ethernet_port;
  const double planes = network.planes();
  std::vector<std::string> unseen = prices.copper_tiers.value_or(std::vector<std::string>{});
  for (const auto [first, count] : lots_of_cables(network)) {
    // The planes' links are lanes that break out of whole ports.
    const auto of_lane = [&, rate = network.cables()[first].rate](double LinkPrices::*part) {
      return prices.of_link(part, rate * planes) / planes;
    };
    const bool is_of_nic = first >= network.nic_cable(0);
    const auto names_it = [tier = network.tier_of(first)](const std::string& name) {
      return same_name(name, tier);
    };
    const bool is_copper = std::ranges::any_of(copper, names_it);
    std::erase_if(unseen, names_it);
    const double cable = is_copper ? of_lane(&LinkPrices::copper) : 2 * of_lane(&LinkPrices::transceiver);
    const topology::Prices each = is_flat ? topology::Prices{flat.switch_port, flat.cable, flat.nic / planes}
                                          : topology::Prices{of_lane(port), cable, of_lane(&LinkPrices::nic)};
    capital.switches += count * (is_of_nic ? 1 : 2) * each.switch_port;
    capital.cables += count * each.cable;
    capital.nics += is_of_nic ? count * each.nic : 0;
  }
  for (const std::string& tier : unseen) {
    capital.warnings.push_back("cluster.prices.copper_tiers names " + quote(tier) +
                               ", which this fabric lacks; lockstep topology lists its tiers");
  }
}

}  // namespace

std::optional<double> Capital::total() const {
  return gpus ? std::optional(*gpus + fabric() + storage + power) : std::nullopt;
}

Capital capital_of(const Cluster& cluster, const topology::Network& network) {
  const PriceList& prices = prices_of(cluster);
  const topology::Nodes& nodes = network.nodes();
  const double gpus = nodes.all_gpus();
  const double scale_up_gbs =
      nodes.scale_up == topology::ScaleUp::Pcie ? 0 : gpus * (nodes.scale_up_rate / gigabyte_per_second);
  const int domain = network.gpus_in(0);

  Capital capital;
  if (const std::optional<double> each = price_of_gpu(cluster.gpu, prices, capital.warnings)) {
    capital.gpus = gpus * (*each + prices.host) + scale_up_gbs * prices.scale_up_in_node;
  }
  capital.scale_up = scale_up_gbs * ((domain > nodes.gpus ? prices.scale_up_in_rack : 0) +
                                     (domain > prices.rack_gpus ? prices.scale_up_between_racks : 0));
  add_scale_out(cluster, network, capital);
  const ByteRate usable = std::min(cluster.storage.bandwidth, cluster.storage.node_bandwidth * nodes.count);
  capital.storage = prices.storage * (usable / gigabyte_per_second);
  const double watts = gpus * metered_watts(cluster.facility, cluster.gpu.power_watts);
  capital.power = prices.power * watts;
  capital.power_mw = watts / 1e6;
  return capital;
}

Json to_json(const Capital& capital) {
  Json json =
      capital.gpus ? Json{{"total_usd", *capital.total()}, {"gpus_usd", *capital.gpus}} : Json::object();
  json.update({{"fabric_usd", capital.fabric()},
               {"storage_usd", capital.storage},
               {"power_usd", capital.power},
               {"power_mw", capital.power_mw}});
  return json;
}

}  // namespace lockstep::platforms
