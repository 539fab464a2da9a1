// Fits the constants of DeepEP and HybridEP in sim/collectives/constants.hpp to their published times.
#include "analysis/validation/dispatch.hpp"

#include "analysis/validation/measured_table.hpp"
#include "platforms/kernel_time.hpp"
#include "sim/collectives/token_dispatch.hpp"
#include "tools/fits/constant_fit.hpp"
#include "tools/fits/idle_group.hpp"

namespace lockstep::fits {
namespace {

using namespace analysis;
using enum Field::Kind;

/// The starts are guesses.
std::vector<Field> fields_of(sim::DispatchConstants& constants) {
  return {
      {"deepep.fixed", &constants.deepep.fixed.value, 0.2e-6, Time},
      {"deepep.per_megabyte", &constants.deepep.per_megabyte.value, 20e-6, Time},
      {"hybrid_ep.fixed", &constants.hybrid_ep.fixed.value, 0.2e-6, Time},
      {"hybrid_ep.per_megabyte", &constants.hybrid_ep.per_megabyte.value, 20e-6, Time},
      {"scale_up_efficiency", &constants.scale_up_efficiency, 0.9, Efficiency},
      {"nic_efficiency", &constants.nic_efficiency, 0.9, Efficiency},
      {"latency", &constants.latency.value, 30e-6, Time},
      {"low_latency", &constants.low_latency.value, 30e-6, Time},
  };
}

Seconds time_of(const Measurement& row, const sim::Shape& shape, const sim::CollectiveConstants& constants) {
  const platforms::Cluster& cluster = row.scenario.cluster;
  const sim::Protocol protocol(cluster, {}, constants);
  const workloads::Trace trace = dispatch_trace(*row.dispatch, shape.ranks);
  Seconds time;
  for (const workloads::Operation& operation : trace.blocks.front().operations) {
    if (const auto* copy = std::get_if<workloads::Compute>(&operation.action)) {
      time += kernel_time(copy->kernel, cluster.gpu, {.streaming_efficiency = 0.85});
    } else if (const auto& sent = std::get<workloads::Collective>(operation.action); sent.routing) {
      time += choose_for_tokens(*sent.routing, sent.bytes, shape, protocol).estimate;
    } else {
      time += choose_algorithm(sent.kind, sent.bytes, shape, protocol, sim::Algorithm::Auto).estimate;
    }
  }
  return time;
}

bool header_agrees() {
  const std::vector<Measurement> rows = read_published_table("dispatch", no_surroundings());
  const std::vector<sim::Shape> shapes = shapes_of(rows);
  sim::CollectiveConstants constants = sim::fitted_collective_constants;
  return agrees_with_fit(fields_of(constants.dispatch), values_of(rows),
                         [&](size_t row) { return time_of(rows[row], shapes[row], constants).value; });
}

}  // namespace
}  // namespace lockstep::fits

int main() {
  return lockstep::fits::header_agrees() ? 0 : 1;
}
