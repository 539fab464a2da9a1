#include "sim/whole_run/checkpoint.hpp"

#include <fmt/format.h>

#include "sim/whole_run/time_ranges.hpp"

namespace lockstep::sim {
namespace {

/// The median of six published stalls, which range from 0.18 s to 1.84 s and do not grow with the job:
/// ByteRobust (arXiv 2509.16293), ByteCheckpoint (arXiv 2407.20143) and PyTorch's blog of April 2025.
constexpr Seconds usual_staging_overhead{0.7};
/// That blog found throughput roughly halved while a save drained.
constexpr double usual_drain_slowdown = 2;

}  // namespace

Seconds Checkpoint::staging_overhead() const {
  return auto_overhead && overhead == Seconds{} ? usual_staging_overhead : overhead;
}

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
  keys.automatic("overhead", checkpoint.overhead, checkpoint.auto_overhead, Seconds{},
                 "Extra time for which each simulated save stops training, for work such as barriers, "
                 "serialisation and writing metadata. `auto` is 0.7 s for asynchronous and fast saves, and "
                 "nothing for synchronous ones",
                 duration_range);
  keys.add("drain_slowdown", checkpoint.drain_slowdown, usual_drain_slowdown,
           "How many times longer a step takes while an asynchronous save drains, because the two compete "
           "for the host",
           between(1, 1000));
  keys.optional("keep", checkpoint.keep,
                "How many checkpoints the store keeps. By default it keeps two, and as many more as it takes "
                "to roll back past a silent corruption",
                at_least(1));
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
