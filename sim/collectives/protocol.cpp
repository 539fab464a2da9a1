#include "sim/collectives/protocol.hpp"

#include <algorithm>
#include <cmath>

namespace lockstep::sim {

namespace {

// Unless a source is given, these were fitted together on analysis/measured/collectives.csv.

/// Payload over line rate on InfiniBand and RoCE.
constexpr double fabric_efficiency = 0.97;
/// Relative to a ring, which keeps every link busy all the time.
constexpr double tree_efficiency = 0.72;
constexpr double all_pairs_efficiency = 0.96;
/// One step of a streaming ring that crosses the fabric, beyond the hop's own latency: the host's proxy
/// thread must see the chunk and post it.
constexpr Seconds proxy_step = 5.2 * microsecond;
/// Gathering and reducing one chunk at a level of a tree.
constexpr Seconds tree_stage = 57 * microsecond;
/// A rank copies its own share in memory, at this multiple of its scale-up port's rate.
constexpr double local_copy_speed = 2.5;
/// The low-latency protocol (LL) spends half of each word on flags, and between nodes NCCL's tuning tables
/// (graph/tuning.cc) give it at most about this rate.
constexpr double low_latency_efficiency = 0.5;
constexpr ByteRate low_latency_ceiling = 35 * gigabyte_per_second;
/// InfiniBand inside one leaf, for 64 bytes (DeepSeek, ISCA 2025).
constexpr Seconds usual_fabric_latency = 2.8 * microsecond;

/// The larger of two times, with a rounded corner: steps and bytes overlap, but not perfectly.
Seconds soft_max(Seconds a, Seconds b) {
  return {std::sqrt(std::hypot(a.value * a.value, b.value * b.value))};
}

}  // namespace

Protocol::Generation Protocol::constants_for(platforms::Generation generation) {
  switch (generation) {
    case platforms::Generation::Hopper:
      return {4.4 * microsecond, 0.82 * microsecond, 12 * microsecond, 0.857, 0.84};
    case platforms::Generation::Blackwell:
      return {4.4 * microsecond, 0.82 * microsecond, 12 * microsecond, 0.857, 0.56};
    default:  // Measured on Ampere.
      return {8.5 * microsecond, 0.85 * microsecond, 26 * microsecond, 0.824, 0.84};
  }
}

Protocol::Protocol(const platforms::Cluster& cluster, const platforms::Tuning& tuning)
    : tuning_(tuning),
      generation_(constants_for(cluster.gpu.generation)),
      scale_up_rate_(*cluster.scale_up_bandwidth),
      nic_rate_(*cluster.nic_bandwidth),
      reducers_{cluster.gpu.in_switch_reduction && cluster.scale_up == topology::ScaleUp::Switch,
                cluster.fabric.sharp} {}

ByteRate Protocol::usable(ByteRate line_rate, topology::LinkRole role) const {
  if (tuning_.ideal) {
    return line_rate;
  }
  const double benchmarked = role == topology::LinkRole::ScaleUp
                                 ? generation_.scale_up_efficiency * tuning_.scale_up_factor
                                 : fabric_efficiency * tuning_.network_factor;
  return line_rate * std::min(1.0, benchmarked * tuning_.link_efficiency);
}

Seconds Protocol::at_full_speed(const Schedule& schedule, const Wire& wire) const {
  switch (schedule.kind) {
    case Schedule::Kind::Ring:
      break;
    case Schedule::Kind::Tree:
      return std::max(wire.scale_up, wire.nic) / tree_efficiency;
    case Schedule::Kind::SwitchReduction:
      return std::max(wire.scale_up / generation_.switch_efficiency, wire.nic / tree_efficiency);
    case Schedule::Kind::AllPairs:
      return std::max(wire.scale_up, wire.nic / all_pairs_efficiency);
  }
  return std::max(wire.scale_up, wire.nic);
}

Timing Protocol::time(const Schedule& schedule, int ranks, Bytes buffer, const Wire& wire) const {
  if (tuning_.ideal) {
    return {.streaming = std::max(wire.scale_up, wire.nic)};
  }
  const double slowness = tuning_.latency_factor;
  const Seconds first_byte =
      slowness * (generation_.launch + schedule.scale_up_hops * generation_.scale_up_hop +
                  schedule.fabric_hops * wire.latency) +
      tuning_.collective_overhead;
  const Seconds bytes = at_full_speed(schedule, wire);

  // With the best size of chunk, filling a pipeline takes the geometric mean of a chunk's cost and the time
  // of the bytes.
  const Seconds filling{std::sqrt(slowness * generation_.ramp.value * bytes.value)};
  const Seconds own_share =
      schedule.scale_up_load > 0 ? buffer / ranks / (local_copy_speed * scale_up_rate_) : Seconds{};
  const bool switch_reduces = schedule.kind == Schedule::Kind::SwitchReduction;
  // NCCL's tuning tables give NVLS a fixed latency of about this much more than a ring's.
  const Seconds setup = schedule.stages * tree_stage + (switch_reduces ? 20 * microsecond : Seconds{});
  const Timing streamed = {
      .delay = first_byte + filling + own_share + slowness * setup,
      .streaming = soft_max(slowness * schedule.lock_steps * (wire.latency + proxy_step), bytes)};

  const bool has_low_latency_form = schedule.lock_steps > 0 || (schedule.stages > 0 && !switch_reduces);
  if (!has_low_latency_form) {
    return streamed;
  }
  const double laps = schedule.stages > 0 ? 2 : schedule.volume;
  const Timing flagged = {
      .delay = first_byte,
      .streaming = std::max(bytes / low_latency_efficiency, laps * buffer / low_latency_ceiling)};
  return flagged.total() < streamed.total() ? flagged : streamed;
}

Seconds Protocol::estimate(const Schedule& schedule, int ranks, Bytes buffer) const {
  const auto time_on = [&](double load, ByteRate rate, topology::LinkRole role) {
    return load > 0 && rate.value > 0 ? schedule.volume * load * buffer / usable(rate, role) : Seconds{};
  };
  const Wire wire = {time_on(schedule.scale_up_load, scale_up_rate_, topology::LinkRole::ScaleUp),
                     time_on(schedule.nic_load, nic_rate_, topology::LinkRole::Nic), usual_fabric_latency};
  return time(schedule, ranks, buffer, wire).total();
}

}  // namespace lockstep::sim
