#include "analysis/design/buying.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/scenario/scenario.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"
#include "platforms/cluster_network.hpp"

namespace lockstep::analysis {

BoughtMachine largest_machine(ScenarioSource source, const Purchase& purchase, Warnings& warnings) {
  const platforms::Cluster design = resolve(source, Needs::Cluster).cluster;
  if (design.fabric.kind == topology::FabricKind::File) {
    throw InputError(
        "cluster.fabric.kind: a file fixes the machine's size; choose a kind that can be built to any");
  }
  const auto machine_with = [&](int domains) {
    source.set("cluster.installed_gpus", domains * *design.domain_gpus);
    const platforms::Cluster cluster = resolve(source, Needs::Cluster).cluster;
    return BoughtMachine{*cluster.installed_gpus, capital_of(cluster, build_network(cluster, {}))};
  };
  // How many times over the limits would allow it.
  const auto leeway = [&](const platforms::Capital& capital) {
    return std::min(*purchase.budget_usd / *capital.total(),
                    purchase.power_mw.value_or(Range::largest) / capital.power_mw);
  };

  BoughtMachine best = machine_with(1);
  if (!best.capital.total()) {
    throw InputError("cluster.prices.gpu: the price list lacks this GPU; set its price in dollars");
  }
  if (leeway(best.capital) < 1) {
    throw InputError(
        fmt::format("one domain of {} GPUs costs ${} and draws {} MW, which is more than {} allows",
                    best.gpus, abbreviated(*best.capital.total()), three_figures(best.capital.power_mw),
                    best.capital.total() > purchase.budget_usd ? "the budget" : "the limit on power"));
  }
  // GPUs alone bound the size, since no other part's price need grow in step with it.
  const platforms::Capital gpus_alone{.gpus = best.capital.gpus, .power_mw = best.capital.power_mw};
  int affordable = 1;
  const int most_simulated = limits::gpus / best.gpus;
  int too_many = static_cast<int>(std::min<double>(leeway(gpus_alone), most_simulated)) + 1;
  std::string obstacle = too_many > most_simulated ? "Lockstep simulates no more" : "";
  while (too_many - affordable > 1) {
    const int domains = (affordable + too_many) / 2;
    try {
      if (const BoughtMachine machine = machine_with(domains); leeway(machine.capital) >= 1) {
        best = machine;
        affordable = domains;
        continue;
      }
      obstacle.clear();
    } catch (const InputError& error) {
      obstacle = error.what();
    }
    too_many = domains;
  }
  if (!obstacle.empty()) {
    warnings.push_back(fmt::format("money is left over, since this design ends at {} GPUs: {}",
                                   with_commas(best.gpus), obstacle));
  }
  return best;
}

}  // namespace lockstep::analysis
