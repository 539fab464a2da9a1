// How a cluster breaks and how a job recovers: the `failures` keys of a scenario.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/input/keys.hpp"
#include "common/units.hpp"
#include "sim/fault_logs/effect.hpp"
#include "sim/whole_run/recovery.hpp"

namespace lockstep::sim {

/// What a cause's rate is counted against.
enum class Component { Gpu, Node, Switch, Job, Domain, Nic };
constexpr auto names(Component) {
  return std::array{"gpu", "node", "switch", "job", "domain", "nic"};
}

constexpr bool is_in_one_node(Component component) {
  return component == Component::Gpu || component == Component::Node || component == Component::Nic;
}

/// Whether a job can leave the component behind by changing nodes.
constexpr bool can_be_evicted(Component component) {
  return is_in_one_node(component) || component == Component::Domain;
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
  Effect effect = Effect::Stop;
  std::optional<double> slowdown;
  std::optional<Seconds> duration;
  std::optional<Seconds> duration_median;
};

/// Nodes whose hardware breaks far more often than that of the rest.
struct Lemons {
  double share = 0;
  double factor = 1;
  std::optional<int> retire_after;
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

  Recovery recovery = Recovery::Requeue;
  std::optional<int> spares_per_domain;
  std::optional<Seconds> evict_after;
  std::optional<int> replica_groups;
  std::optional<Lemons> lemons;

  // Whether these keys are "auto".
  bool auto_restart = false;
  bool auto_spares = false;
  bool auto_spares_per_domain = false;

  /// Whether `restart` is left to the job's size.
  bool restarts_by_size() const;
  /// The time to restart this many GPUs.
  Seconds restart_of(int gpus) const;
  bool limits_spares() const { return spares || auto_spares || spares_per_domain || auto_spares_per_domain; }
  /// The nodes of each scale-up domain that the job must leave free.
  int room_for_spares() const;
};

/// The mean repair time where `repair` is absent.
constexpr Seconds usual_repair = day;

void describe(Keys& keys, Cause& cause);
void describe(Keys& keys, Lemons& lemons);
void describe(Keys& keys, Maintenance& maintenance);
void describe(Keys& keys, Failures& failures);

void check(const Failures& failures, Problems& problems);

}  // namespace lockstep::sim
