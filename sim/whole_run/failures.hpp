// How a cluster breaks and how a job recovers: the `failures` keys of a scenario.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/input/keys.hpp"
#include "common/units.hpp"

namespace lockstep::sim {

/// What a cause's rate is counted against.
enum class Component { Gpu, Node, Switch, Job };
constexpr auto names(Component) {
  return std::array{"gpu", "node", "switch", "job"};
}

struct Cause {
  std::string name;
  Component per = Component::Node;
  double per_1000_days = 0;
  std::optional<Seconds> detect;
  std::optional<Seconds> restart;
  bool needs_repair = true;
  std::optional<Seconds> repair;
  bool wipes_fast_tier = false;
};

struct Maintenance {
  Seconds every;
  Seconds duration;
};

enum class WithoutSpares { Wait, Shrink };
constexpr auto names(WithoutSpares) {
  return std::array{"wait", "shrink"};
}

struct Failures {
  std::optional<std::string> name;
  std::optional<std::string> description;

  std::optional<Seconds> mtbf;
  std::optional<double> per_1000_node_days;
  std::optional<std::vector<Cause>> causes;
  double weibull_shape = 1;

  std::optional<std::string> trace;
  std::optional<int> trace_nodes;
  std::optional<Seconds> trace_start;
  std::optional<Seconds> trace_time_unit;

  Seconds detect;
  Seconds restart;
  std::optional<Maintenance> maintenance;

  std::optional<int> spares;
  std::optional<Seconds> repair;
  std::optional<Seconds> repair_median;
  WithoutSpares without_spares = WithoutSpares::Wait;
};

/// The mean repair time where `repair` is absent.
constexpr Seconds usual_repair = day;

void describe(Keys& keys, Cause& cause);
void describe(Keys& keys, Maintenance& maintenance);
void describe(Keys& keys, Failures& failures);

void check(const Failures& failures, Problems& problems);

}  // namespace lockstep::sim
