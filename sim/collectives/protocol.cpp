#include "sim/collectives/protocol.hpp"

#include <algorithm>
#include <cmath>

#include "platforms/kernel_time.hpp"

namespace lockstep::sim {

namespace {

// These three are from NCCL 2.30's src/graph/tuning.cc.
/// The low-latency protocol (LL) spends half of each word on flags.
constexpr double low_latency_efficiency = 0.5;
/// Its highest bus bandwidth over more than two nodes (llMaxBws).
constexpr ByteRate low_latency_ceiling = 20.4 * gigabyte_per_second;
/// The whole latency of a reduction in the scale-up switch, in place of the launch (hwLatencies).
constexpr Seconds switch_latency = 25 * microsecond;

/// InfiniBand inside one leaf, for 64 bytes (DeepSeek, ISCA 2025).
constexpr Seconds usual_fabric_latency = 2.8 * microsecond;

/// The larger of two times, with a rounded corner: steps and bytes overlap, but not perfectly.
Seconds soft_max(Seconds a, Seconds b) {
  return {std::sqrt(std::hypot(a.value * a.value, b.value * b.value))};
}

bool is_hopper_or_later(const platforms::Gpu& gpu) {
  return gpu.generation == platforms::Generation::Hopper ||
         gpu.generation == platforms::Generation::Blackwell;
}

/// What a GPU's NICs can carry together, or its one NIC if it shares that.
ByteRate nic_rate_of_gpu(const platforms::Cluster& cluster) {
  return *cluster.nic_bandwidth * std::max(1.0, 1.0 * *cluster.nics_per_node / *cluster.gpus_per_node);
}

/// A GPU feeds its NICs through its host link, which is taken to keep up with at least one of them.
double fed_share(const platforms::Cluster& cluster) {
  const ByteRate feed =
      std::max(cluster.gpu.host_link * platforms::host_link_efficiency, *cluster.nic_bandwidth);
  return std::min(1.0, feed / nic_rate_of_gpu(cluster));
}

}  // namespace

Protocol::Protocol(const platforms::Cluster& cluster, const platforms::Tuning& tuning,
                   const CollectiveConstants& constants)
    : tuning_(tuning),
      constants_(constants),
      generation_(is_hopper_or_later(cluster.gpu) ? constants.hopper : constants.ampere),
      switch_efficiency_(cluster.gpu.generation == platforms::Generation::Blackwell
                             ? constants.blackwell_switch_efficiency
                             : constants.hopper_switch_efficiency),
      copy_rate_(cluster.gpu.memory_bandwidth / 2),
      scale_up_rate_(*cluster.scale_up_bandwidth),
      nic_rate_(nic_rate_of_gpu(cluster)),
      fed_share_(fed_share(cluster)),
      reducers_{cluster.gpu.in_switch_reduction && cluster.scale_up == topology::ScaleUp::Switch,
                cluster.fabric.sharp} {}

ByteRate Protocol::usable(ByteRate line_rate, topology::LinkRole role) const {
  if (tuning_.ideal) {
    return line_rate;
  }
  const bool inside = role == topology::LinkRole::ScaleUp;
  const double share =
      inside ? generation_.scale_up_efficiency * tuning_.scale_up_factor * tuning_.scale_up_efficiency
             : constants_.fabric_efficiency * tuning_.network_factor * tuning_.network_efficiency;
  return line_rate * std::min(1.0, share) * (role == topology::LinkRole::Nic ? fed_share_ : 1);
}

Seconds Protocol::at_full_speed(const Schedule& schedule, const Wire& wire) const {
  switch (schedule.kind) {
    case Schedule::Kind::Streaming:
      break;
    case Schedule::Kind::Tree:
      return std::max(wire.scale_up, wire.nic) / constants_.tree_efficiency;
    case Schedule::Kind::SwitchReduction:
      return std::max(wire.scale_up / switch_efficiency_, wire.nic / constants_.tree_efficiency);
  }
  return std::max(wire.scale_up, wire.nic);
}

Timing Protocol::time(const Schedule& schedule, int ranks, Bytes buffer, const Wire& wire) const {
  if (tuning_.ideal) {
    return {.streaming = std::max(wire.scale_up, wire.nic)};
  }
  const double slowness = tuning_.latency_factor;
  const bool switch_reduces = schedule.kind == Schedule::Kind::SwitchReduction;
  const Seconds launch = switch_reduces ? switch_latency : generation_.launch;
  const Seconds first_byte = slowness * (launch + schedule.scale_up_hops * constants_.scale_up_hop +
                                         schedule.fabric_hops * wire.latency) +
                             tuning_.collective_overhead;
  const Seconds bytes = at_full_speed(schedule, wire);

  // With the best size of chunk, filling a pipeline takes the geometric mean of a chunk's cost and the time
  // of the bytes.
  const Seconds filling{std::sqrt(slowness * generation_.chunk.value * bytes.value)};
  // A rank's own share does not travel, but is copied in its memory.
  const Seconds own_share = schedule.scale_up_load > 0 ? buffer / ranks / copy_rate_ : Seconds{};
  const Timing streamed = {
      .delay = first_byte + filling + own_share + slowness * schedule.stages * constants_.tree_stage,
      .streaming = soft_max(slowness * schedule.lock_steps * (wire.latency + constants_.proxy_step), bytes)};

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
