#include "sim/whole_run/checkpoint.hpp"

#include <fmt/format.h>

#include "sim/whole_run/time_ranges.hpp"

namespace lockstep::sim {
void describe(Keys& keys, FastTier& tier) {
  keys.add("medium", tier.medium, FastMedium::PeerMemory,
           "Where fast checkpoints are kept. A copy in another node's memory (`peer-memory`) survives the "
           "loss of a node. A copy on the node's own disk (`local-disk`) does not");
  keys.require("interval", tier.interval,
               "The training time between fast checkpoints (Megatron's `--non-persistent-save-interval`, "
               "which counts steps). It is shortened if necessary, so that it divides `checkpoint.interval`",
               period_range);
  keys.optional("write_time", tier.write_time,
                "How long training stops for each fast checkpoint. Set it to use a measured time instead of "
                "the simulated one",
                duration_range);
  keys.optional("read_time", tier.read_time,
                "How long it takes to load a fast checkpoint. Set it to use a measured time instead of the "
                "simulated one",
                duration_range);
}

void describe(Keys& keys, Checkpoint& checkpoint) {
  keys.add("interval", checkpoint.interval, AutoInterval::Auto,
           "The training time between checkpoints to shared storage (Megatron's `--save-interval`, which "
           "counts steps). `auto` chooses the interval that gives the best goodput",
           period_range);
  keys.add("mode", checkpoint.mode, SaveMode::Sync,
           "With `sync`, training stops until the checkpoint is in storage. With `async`, it stops only "
           "while the state is copied to host memory (Megatron's `--async-save`)");
  keys.optional(
      "size", checkpoint.size,
      "The size of one checkpoint. By default it is the size of the model's weights and optimizer state",
      at_least(1));
  keys.optional("write_time", checkpoint.write_time,
                "The time from the start of a save until the checkpoint is in storage. Set it to use a "
                "measured time instead of the simulated one",
                duration_range);
  keys.optional(
      "read_time", checkpoint.read_time,
      "How long it takes to load a checkpoint. Set it to use a measured time instead of the simulated one",
      duration_range);
  keys.add("overhead", checkpoint.overhead, Seconds{},
           "Extra time for which each simulated save stops training, for work such as barriers, "
           "serialisation and writing metadata",
           duration_range);
  keys.optional("fast", checkpoint.fast,
                "Also save more frequent checkpoints to somewhere faster than shared storage (Megatron's "
                "`--non-persistent-ckpt-type`). By default there are none");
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
