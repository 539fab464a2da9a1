#include "sim/whole_run/checkpoint.hpp"

#include <fmt/format.h>

#include "sim/whole_run/time_ranges.hpp"

namespace lockstep::sim {
namespace {}  // namespace

void describe(Keys& keys, FastTier& tier) {
  keys.add("medium", tier.medium, FastMedium::PeerMemory,
           "Another node's memory survives the loss of a node; a node's own disk does not");
  keys.require("interval", tier.interval,
               "Training time between fast saves; shortened so as to divide checkpoint.interval",
               period_range);
  keys.optional("write_time", tier.write_time, "Replaces the simulated time for which a fast save blocks",
                duration_range);
  keys.optional("read_time", tier.read_time, "Replaces the simulated time of a fast reload", duration_range);
}

void describe(Keys& keys, Checkpoint& checkpoint) {
  keys.add("interval", checkpoint.interval, AutoInterval::Auto,
           "Training time between saves to the store; auto finds the one with the best goodput",
           period_range);
  keys.add("mode", checkpoint.mode, SaveMode::Sync,
           "sync blocks until the save is durable; async blocks only for the copy to host memory");
  keys.optional("size", checkpoint.size, "Replaces the size that follows from the model and its optimizer",
                at_least(1));
  keys.optional("write_time", checkpoint.write_time,
                "Replaces the simulated time from the start of a save until it is durable", duration_range);
  keys.optional("read_time", checkpoint.read_time, "Replaces the simulated time of a reload", duration_range);
  keys.add("overhead", checkpoint.overhead, Seconds{},
           "What each simulated save blocks for beside moving its bytes: barriers, serialising, metadata",
           duration_range);
  keys.optional("fast", checkpoint.fast, "A fast tier that is saved more often; none if absent");
}

void check(const Checkpoint& checkpoint, Problems& problems) {
  const auto* interval = std::get_if<Seconds>(&checkpoint.interval);
  if (checkpoint.fast && interval != nullptr && checkpoint.fast->interval >= *interval) {
    problems.add(
        "checkpoint.fast.interval",
        fmt::format("{} is not less than checkpoint.interval, {}, so the fast tier would never be saved. "
                    "Shorten it",
                    pretty(checkpoint.fast->interval), pretty(*interval)));
  }
}

}  // namespace lockstep::sim
