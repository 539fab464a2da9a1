// Fits the constants of NCCL's collectives in sim/collectives/constants.hpp to the published nccl-tests
// results.
#include "analysis/validation/measured_table.hpp"
#include "sim/collectives/choice.hpp"
#include "tools/fits/constant_fit.hpp"
#include "tools/fits/idle_group.hpp"

namespace lockstep::fits {
namespace {

using namespace analysis;
using enum Field::Kind;

/// The starts are from NCCL 2.30's src/graph/tuning.cc, except the chunks and the scale-up and rack
/// efficiencies, which are guesses.
std::vector<Field> fields_of(sim::CollectiveConstants& constants) {
  return {
      {"ampere.launch", &constants.ampere.launch.value, 6.6e-6, Time},
      {"ampere.chunk", &constants.ampere.chunk.value, 10e-6, Time},
      {"ampere.scale_up_efficiency", &constants.ampere.scale_up_efficiency, 0.8, Efficiency},
      {"hopper.launch", &constants.hopper.launch.value, 6.6e-6, Time},
      {"hopper.chunk", &constants.hopper.chunk.value, 10e-6, Time},
      {"hopper.scale_up_efficiency", &constants.hopper.scale_up_efficiency, 0.8, Efficiency},
      {"hopper_switch_efficiency", &constants.hopper_switch_efficiency, 0.85, Efficiency},
      {"blackwell_switch_efficiency", &constants.blackwell_switch_efficiency, 0.74, Efficiency},
      {"scale_up_hop", &constants.scale_up_hop.value, 0.6e-6, Time},
      {"fabric_efficiency", &constants.fabric_efficiency, 0.96, Efficiency},
      {"tree_efficiency", &constants.tree_efficiency, 0.92, Efficiency},
      {"proxy_step", &constants.proxy_step.value, 3e-6, Time},
      {"tree_stage", &constants.tree_stage.value, 20.9e-6, Time},
      {"blackwell_scale_up_efficiency", &constants.blackwell_scale_up_efficiency, 0.8, Efficiency},
      {"rack_switch_efficiency", &constants.rack_switch_efficiency, 0.9, Efficiency},
      {"switch_chunk", &constants.switch_chunk.value, 1.25e-6, Time},
      {"remote_peer", &constants.remote_peer.value, 3e-6, Time},
  };
}

bool header_agrees() {
  std::vector<Measurement> rows = read_published_table("collectives", no_surroundings());
  const std::vector<Measurement> reported =
      read_built_in_table("collectives-reported.csv", no_surroundings());
  // Nothing known about that cluster explains its rate, and a fit would bend every tree to reach it. It is
  // still part of the validation: see docs/validation.md.
  std::erase_if(rows, [](const Measurement& row) { return row.source == "coreweave-gb200-20rack"; });
  rows.insert(rows.end(), reported.begin(), reported.end());

  const std::vector<sim::Shape> shapes = shapes_of(rows);
  sim::CollectiveConstants constants = sim::fitted_collective_constants;
  return agrees_with_fit(fields_of(constants), values_of(rows), [&](size_t row) {
    const sim::Protocol protocol(rows[row].scenario.cluster, {}, constants);
    const CollectiveRun& run = *rows[row].collective;
    return choose_algorithm(run.kind, run.bytes, shapes[row], protocol, run.algorithm).estimate.value;
  });
}

}  // namespace
}  // namespace lockstep::fits

int main() {
  return lockstep::fits::header_agrees() ? 0 : 1;
}
