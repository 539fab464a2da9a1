// Fits the constants of sim/collectives/constants.hpp to the published nccl-tests results, starting from the
// figures in NCCL's own tuning tables. Exits with 1 if the constants in the header are not the fitted ones.
#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "analysis/calibration/linear_fit.hpp"
#include "analysis/step/step.hpp"
#include "analysis/validation/measured_table.hpp"
#include "sim/collectives/choice.hpp"

namespace lockstep::analysis {
namespace {

using sim::CollectiveConstants;

/// From NCCL 2.30's src/graph/tuning.cc, except the chunks and the scale-up and rack efficiencies, which are
/// guesses.
constexpr CollectiveConstants start = {
    .ampere = {.launch = 6.6 * microsecond, .chunk = 10 * microsecond, .scale_up_efficiency = 0.8},
    .hopper = {.launch = 6.6 * microsecond, .chunk = 10 * microsecond, .scale_up_efficiency = 0.8},
    .hopper_switch_efficiency = 0.85,
    .blackwell_switch_efficiency = 0.74,
    .scale_up_hop = 0.6 * microsecond,
    .fabric_efficiency = 0.96,
    .tree_efficiency = 0.92,
    .proxy_step = 3 * microsecond,
    .tree_stage = 20.9 * microsecond,
    .blackwell_scale_up_efficiency = 0.8,
    .rack_switch_efficiency = 0.9,
    .switch_chunk = 1.25 * microsecond,
    .remote_peer = 3 * microsecond};

struct Field {
  const char* name;
  double* value;
  bool is_efficiency;
};

std::vector<Field> fields_of(CollectiveConstants& constants) {
  return {{"ampere.launch", &constants.ampere.launch.value, false},
          {"ampere.chunk", &constants.ampere.chunk.value, false},
          {"ampere.scale_up_efficiency", &constants.ampere.scale_up_efficiency, true},
          {"hopper.launch", &constants.hopper.launch.value, false},
          {"hopper.chunk", &constants.hopper.chunk.value, false},
          {"hopper.scale_up_efficiency", &constants.hopper.scale_up_efficiency, true},
          {"hopper_switch_efficiency", &constants.hopper_switch_efficiency, true},
          {"blackwell_switch_efficiency", &constants.blackwell_switch_efficiency, true},
          {"scale_up_hop", &constants.scale_up_hop.value, false},
          {"fabric_efficiency", &constants.fabric_efficiency, true},
          {"tree_efficiency", &constants.tree_efficiency, true},
          {"proxy_step", &constants.proxy_step.value, false},
          {"tree_stage", &constants.tree_stage.value, false},
          {"blackwell_scale_up_efficiency", &constants.blackwell_scale_up_efficiency, true},
          {"rack_switch_efficiency", &constants.rack_switch_efficiency, true},
          {"switch_chunk", &constants.switch_chunk.value, false},
          {"remote_peer", &constants.remote_peer.value, false}};
}

sim::Shape shape_of(const Scenario& scenario) {
  std::vector<topology::GpuId> gpus(scenario.cluster.gpus);
  std::iota(gpus.begin(), gpus.end(), 0);
  return sim::arrange(std::move(gpus), *machine_of(scenario).router).shape;
}

/// Nothing contends in nccl-tests, so the protocol's estimate stands for the replay.
double predicted(const Measurement& row, const sim::Shape& shape, const std::vector<double>& values) {
  CollectiveConstants constants;
  auto value = values.begin();
  for (const Field& field : fields_of(constants)) {
    *field.value = *value++;
  }
  const sim::Protocol protocol(row.scenario.cluster, {}, constants);
  const CollectiveRun& run = *row.collective;
  return choose_algorithm(run.kind, run.bytes, shape, protocol, run.algorithm).estimate.value;
}

LinearRow linearised(const Measurement& row, const sim::Shape& shape, const LinearModel& model) {
  constexpr double probe = 1.01;
  LinearRow linear{row.value, predicted(row, shape, model.values)};
  for (size_t index = 0; index < model.values.size(); ++index) {
    std::vector<double> values = model.values;
    values[index] *= probe;
    const Unknown& unknown = model.unknowns[index];
    linear.slopes.push_back((predicted(row, shape, values) - linear.predicted) /
                            (unknown.coordinate(values[index]) - unknown.coordinate(model.values[index])));
  }
  return linear;
}

std::vector<double> fitted_values() {
  std::vector<Measurement> rows = read_published_table("collectives", no_surroundings());
  const std::vector<Measurement> reported =
      read_built_in_table("collectives-reported.csv", no_surroundings());
  // Nothing known about that cluster explains its rate, and a fit would bend every tree to reach it. It is
  // still part of the validation: see docs/validation.md.
  std::erase_if(rows, [](const Measurement& row) { return row.source == "coreweave-gb200-20rack"; });
  rows.insert(rows.end(), reported.begin(), reported.end());
  std::vector<sim::Shape> shapes;
  shapes.reserve(rows.size());
  for (const Measurement& row : rows) {
    shapes.push_back(shape_of(row.scenario));
  }
  LinearModel model{.noise = 0.05};
  CollectiveConstants constants = start;
  for (const Field& field : fields_of(constants)) {
    model.values.push_back(*field.value);
    model.unknowns.push_back({*field.value, 0, 1, *field.value / 100, 1, field.is_efficiency});
  }
  // Half steps settle even where a row's best algorithm changes.
  constexpr int rounds = 40;
  for (int round = 0; round < rounds; ++round) {
    model.rows.clear();
    for (size_t row = 0; row < rows.size(); ++row) {
      model.rows.push_back(linearised(rows[row], shapes[row], model));
    }
    const std::vector<double> best = best_values(model);
    for (size_t index = 0; index < best.size(); ++index) {
      model.values[index] = std::midpoint(model.values[index], best[index]);
    }
  }
  return model.values;
}

bool header_agrees_with_fit() {
  constexpr double tolerance = 0.02;
  const std::vector<double> values = fitted_values();
  CollectiveConstants in_header = sim::fitted_collective_constants;
  bool agrees = true;
  auto fitted = values.begin();
  fmt::print("{:30}{:>10}{:>10}\n", "", "fitted", "in use");
  for (const Field& field : fields_of(in_header)) {
    const double unit = field.is_efficiency ? 1 : microsecond.value;
    fmt::print("{:30}{:10.3g}{:10.3g}{}\n", field.name, *fitted / unit, *field.value / unit,
               field.is_efficiency ? "" : " us");
    agrees = agrees && std::abs(*field.value / *fitted - 1) < tolerance;
    ++fitted;
  }
  return agrees;
}

}  // namespace
}  // namespace lockstep::analysis

int main() {
  return lockstep::analysis::header_agrees_with_fit() ? 0 : 1;
}
