// Nothing contends in a benchmark of one collective, so a fit needs only the shape of its group, and the
// protocol's estimate stands for the replay.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "analysis/step/step.hpp"
#include "analysis/validation/measurement.hpp"
#include "sim/collectives/group.hpp"

namespace lockstep::fits {

inline std::vector<sim::Shape> shapes_of(const std::vector<analysis::Measurement>& rows) {
  std::vector<sim::Shape> shapes(rows.size());
  std::ranges::transform(rows, shapes.begin(), [](const analysis::Measurement& row) {
    std::vector<topology::GpuId> gpus(row.scenario.cluster.gpus);
    std::iota(gpus.begin(), gpus.end(), 0);
    return sim::arrange(std::move(gpus), *machine_of(row.scenario).router).shape;
  });
  return shapes;
}

inline std::vector<double> values_of(const std::vector<analysis::Measurement>& rows) {
  std::vector<double> values(rows.size());
  std::ranges::transform(rows, values.begin(), &analysis::Measurement::value);
  return values;
}

}  // namespace lockstep::fits
