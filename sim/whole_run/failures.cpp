#include "sim/whole_run/failures.hpp"

#include "common/limits.hpp"
#include "sim/whole_run/time_ranges.hpp"

namespace lockstep::sim {
namespace {

/// What `Failures::restart` holds while the key is "auto".
constexpr Seconds restart_stand_in = 5 * minute;
/// CoreWeave's design for NVL72 keeps two of a rack's 18 trays spare, and SageMaker keeps one.
constexpr int most_usual_spares_per_domain = 2;
constexpr int most_replica_groups = 4096;

}  // namespace

bool Failures::restarts_by_size() const {
  return auto_restart && restart == restart_stand_in;
}

Seconds Failures::restart_of(int gpus) const {
  return restarts_by_size() ? restart_time(recovery, gpus) : restart;
}

int Failures::room_for_spares() const {
  return spares_per_domain.value_or(auto_spares_per_domain ? most_usual_spares_per_domain : 0);
}

void describe(Keys& keys, Cause& cause) {
  keys.require("name", cause.name, "The name by which results refer to this cause");
  keys.add("per", cause.per, Component::Node,
           "The kind of component that `per_1000_days` applies to. The job's failure rate grows with the "
           "number of them");
  keys.require("per_1000_days", cause.per_1000_days,
               "The mean number of failures of one such component in 1,000 days", between(0, 1e9));
  keys.optional("detect", cause.detect,
                "The time to detect a failure of this kind. The default is `failures.detect`",
                duration_range);
  keys.optional("restart", cause.restart,
                "The time to restart after a failure of this kind. The default is `failures.restart`",
                duration_range);
  keys.add("needs_repair", cause.needs_repair, true,
           "The failure takes a node away for repair, along with any checkpoint in its memory or on its "
           "disks. Use false for a software crash");
  keys.optional(
      "repair", cause.repair,
      "The mean time to repair a node after a failure of this kind. The default is `failures.repair`",
      duration_range);
  keys.add("wipes_fast_tier", cause.wipes_fast_tier, false,
           "The failure destroys all fast checkpoints and stops all replica groups, as a power cut does");
  keys.add("effect", cause.effect, Effect::Stop,
           "What the fault does. With `stop`, the job stops. With `slow`, one such component is slow for "
           "`duration`. With `stall`, the job pauses for `duration` and loses nothing. With `corrupt`, the "
           "fault is noticed only after `duration`, and the job rolls back to before it");
  keys.optional("slowdown", cause.slowdown, "How many times slower the component is during a `slow` fault",
                between(1, most_slowdown));
  keys.optional("duration", cause.duration,
                "How long a `slow` or `stall` fault lasts on average, or how long a `corrupt` one goes "
                "unnoticed",
                duration_range);
  keys.optional("duration_median", cause.duration_median,
                "If you set this, the lengths of `slow` or `stall` faults follow a log-normal distribution "
                "with this median. By default each lasts for `duration`",
                period_range);
}

void describe(Keys& keys, Lemons& lemons) {
  keys.require("share", lemons.share, "The share of the job's nodes that are lemons", fraction);
  keys.require("factor", lemons.factor, "How many times as often a lemon breaks as another node",
               between(1, 1e6));
  keys.optional("retire_after", lemons.retire_after,
                "Replace a lemon with a sound node once it has broken this many times. By default it always "
                "returns to the job",
                at_least(1));
}

void describe(Keys& keys, Maintenance& maintenance) {
  keys.require("every", maintenance.every, "The wall-clock time from one planned stop to the next",
               period_range);
  keys.add("duration", maintenance.duration, Seconds{},
           "How long each stop lasts, not counting the time to restart and to load the checkpoint",
           duration_range);
}

void describe(Keys& keys, Failures& failures) {
  keys.optional("name", failures.name, "A name for these failure settings. It does not change the result");
  keys.optional("description", failures.description, "A one-line description of these failure settings");
  keys.optional("mtbf", failures.mtbf,
                "The mean time between failures of the whole job, counting only the time when it is running",
                between(1e-3, 1e15));
  keys.optional("per_1000_node_days", failures.per_1000_node_days,
                "The mean number of failures of one node in 1,000 days. Use it instead of `mtbf` to make a "
                "larger job fail more often",
                between(0, 1e9));
  keys.optional("causes", failures.causes,
                "The kinds of fault, each with its own rate and recovery times. If you also set `mtbf` or "
                "`per_1000_node_days`, that sets the total rate of the causes that stop the job, and they "
                "set only the proportions");
  keys.add("weibull_shape", failures.weibull_shape, 1,
           "The shape of the Weibull distribution of the times between failures. 1 makes them exponential. "
           "Below 1, failures come in bursts, at the same mean rate",
           between(0.2, 10));
  keys.optional("trace", failures.trace,
                "The path of a log of real faults to replay: a CSV file with the columns node, start and "
                "end, or a JSON file in InfiniteHBD's format");
  keys.optional("trace_nodes", failures.trace_nodes,
                "The number of nodes that the log covers, including those that never failed. The default is "
                "the number of nodes that it names",
                between(1, limits::gpus));
  keys.optional("trace_start", failures.trace_start,
                "How far into the log the job starts. By default each trial starts at a random point",
                duration_range);
  keys.optional("trace_time_unit", failures.trace_time_unit,
                "The unit of the log's times if they are plain numbers, such as \"1s\". For a JSON log, the "
                "default is a day",
                period_range);
  keys.add("detect", failures.detect, 2 * minute,
           "The time from a failure until it has been noticed and located", duration_range);
  keys.automatic("restart", failures.restart, failures.auto_restart, restart_stand_in,
                 "The time from locating a failure until the job is ready to load its checkpoint. With "
                 "`auto`, it follows from `recovery` and grows with the job",
                 duration_range);
  keys.add("recovery", failures.recovery, Recovery::Requeue,
           "How the job restarts. With `requeue`, it goes through the scheduler and sets up every node "
           "afresh. With `in-place`, it keeps its nodes and restarts only its processes");
  keys.optional("maintenance", failures.maintenance,
                "Planned stops of the job, which saves a checkpoint before each. By default there are none");
  keys.optional_or_auto("spares", failures.spares, failures.auto_spares,
                        "The number of spare nodes, which count towards the cost. `auto` chooses the number "
                        "that makes the run cheapest. Without this key or `spares_per_domain`, a broken node "
                        "is always replaced at once and at no cost",
                        between(0, limits::gpus));
  keys.optional_or_auto("spares_per_domain", failures.spares_per_domain, failures.auto_spares_per_domain,
                        "The number of spare nodes inside each NVLink rack, or `auto` for the cheapest "
                        "number. Only these can replace a single node of that rack",
                        between(0, limits::gpus));
  keys.optional("repair", failures.repair,
                "The mean time to repair a broken node, which then becomes a spare. The default is one day",
                duration_range);
  keys.optional("repair_median", failures.repair_median,
                "If you set this, repair times follow a log-normal distribution with this median. By default "
                "every repair takes the mean time",
                period_range);
  keys.add("without_spares", failures.without_spares, WithoutSpares::Wait,
           "What the job does when a node breaks and no spare is left: `wait` for a repair, or `shrink` to "
           "fewer data-parallel replicas and continue");
  keys.optional("evict_after", failures.evict_after,
                "Restart without a slow node once it has been slow for this long. By default it is never "
                "evicted",
                duration_range);
  keys.optional(
      "replica_groups", failures.replica_groups,
      "The number of data-parallel groups that fail alone, as with torchft. The others go on while "
      "the failed group restarts and takes a peer's state. By default a failure stops the whole job",
      between(1, most_replica_groups));
  keys.optional("lemons", failures.lemons,
                "A few nodes that break far more often than the rates say. By default there are none");
}

}  // namespace lockstep::sim
