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

/// Payload over line rate on AMD's Infinity Fabric: 48 of a link's 64 GB/s (ROCm/rccl, issue 1210).
constexpr double infinity_fabric_efficiency = 0.75;

GenerationConstants constants_for(platforms::Generation generation, const CollectiveConstants& constants) {
  using platforms::Generation;
  if (generation == Generation::Blackwell) {
    return {constants.hopper.launch, constants.hopper.chunk, constants.blackwell_scale_up_efficiency};
  }
  if (generation == Generation::Cdna || generation == Generation::Vega) {
    return {constants.ampere.launch, constants.ampere.chunk, infinity_fabric_efficiency};
  }
  return generation == Generation::Hopper ? constants.hopper : constants.ampere;
}

}  // namespace

Protocol::Protocol(const platforms::Cluster& cluster, const platforms::Tuning& tuning,
                   const CollectiveConstants& constants)
    : tuning_(tuning),
      constants_(constants),
      generation_(constants_for(cluster.gpu.generation, constants)),
      switch_efficiency_(cluster.gpu.generation == platforms::Generation::Blackwell
                             ? constants.blackwell_switch_efficiency
                             : constants.hopper_switch_efficiency),
      copy_rate_(cluster.gpu.memory_bandwidth / 2),
      nodes_(nodes_of(cluster)),
      port_rate_(nodes_.nic_rate / ports_of_nic(cluster.fabric)),
      ports_of_gpu_(ports_of_nic(cluster.fabric) * std::max(1.0, 1.0 * nodes_.nics / nodes_.gpus)),
      host_feed_(cluster.gpu.host_link * (tuning.ideal ? 1 : platforms::host_link_efficiency)),
      reducers_{cluster.gpu.in_switch_reduction && nodes_.scale_up == topology::ScaleUp::Switch,
                cluster.fabric.sharp} {
  if (const auto& sites = cluster.sites) {
    site_rate_ = sites->bandwidth;
    site_latency_ = latency_of(sites->separation).value_or(Seconds{});
    site_window_ = sites->window;
  }
}

ByteRate Protocol::usable(ByteRate line_rate, topology::LinkRole role) const {
  if (role == topology::LinkRole::ScaleUp) {
    const double share =
        generation_.scale_up_efficiency * tuning_.scale_up_factor * tuning_.scale_up_efficiency;
    return line_rate * (tuning_.ideal ? 1 : std::min(1.0, share));
  }
  const ByteRate fed =
      role == topology::LinkRole::Nic ? std::min(line_rate, host_feed_ / ports_of_gpu_) : line_rate;
  return fed * std::min(1.0, payload_share() * tuning_.network_factor * tuning_.network_efficiency);
}

Seconds Protocol::at_full_speed(const Schedule& schedule, const Wire& wire) const {
  if (schedule.kind == Schedule::Kind::Streaming) {
    return std::max(wire.scale_up, wire.nic);
  }
  double inside =
      schedule.kind == Schedule::Kind::Tree || schedule.stages > 0 ? constants_.tree_efficiency : 1;
  if (schedule.kind == Schedule::Kind::SwitchReduction) {
    inside *=
        switch_efficiency_ * (schedule.switch_inputs > nodes_.gpus ? constants_.rack_switch_efficiency : 1);
  }
  const bool between_two = schedule.stages > 0 && !schedule.forwards;
  return std::max(wire.scale_up / inside, wire.nic / (between_two ? 1 : constants_.tree_efficiency));
}

Timing Protocol::time_of_tokens(const Schedule& schedule, Bytes buffer, const Wire& wire) const {
  using workloads::TokenLibrary;
  const DispatchConstants& constants = constants_.dispatch;
  const Schedule::TokenWork& work = *schedule.tokens;
  const CopyConstants& copy = work.library == TokenLibrary::HybridEp ? constants.hybrid_ep : constants.deepep;
  const Seconds on_cores = work.copies * copy.fixed + work.share * (buffer / Bytes{1e6}) * copy.per_megabyte;
  const Seconds on_links =
      std::max(wire.scale_up / constants.scale_up_efficiency, wire.nic / constants.nic_efficiency);
  const Seconds latency =
      work.library == TokenLibrary::DeepEpLowLatency ? constants.low_latency : constants.latency;
  return {
      tuning_.latency_factor * (latency + schedule.fabric_hops * wire.latency) + tuning_.collective_overhead,
      soft_max(on_cores, on_links)};
}

Timing Protocol::time(const Schedule& schedule, int ranks, Bytes buffer, const Wire& wire) const {
  Timing timing = time_inside_sites(schedule, ranks, buffer, wire);
  const Schedule::Crossing& crossing = schedule.crossing;
  const double round_trips = site_window_ ? crossing.of_gpu * buffer / *site_window_ : 0;
  timing.delay += crossing.hops * wire.long_latency;
  timing.streaming = std::max({timing.streaming, wire.long_link, 2 * round_trips * wire.long_latency});
  return timing;
}

Timing Protocol::time_inside_sites(const Schedule& schedule, int ranks, Bytes buffer,
                                   const Wire& wire) const {
  if (tuning_.ideal) {
    return {.streaming = std::max(wire.scale_up, wire.nic)};
  }
  if (schedule.tokens) {
    return time_of_tokens(schedule, buffer, wire);
  }
  const double slowness = tuning_.latency_factor;
  const bool switch_reduces = schedule.kind == Schedule::Kind::SwitchReduction;
  const Seconds launch = switch_reduces ? switch_latency : generation_.launch;
  const Seconds first_byte =
      slowness * (launch + schedule.scale_up_hops * constants_.scale_up_hop +
                  schedule.fabric_hops * wire.latency + schedule.remote_peers * constants_.remote_peer) +
      tuning_.collective_overhead;
  const Seconds bytes = at_full_speed(schedule, wire);

  // With the best size of chunk, filling a pipeline takes the geometric mean of a chunk's cost and the time
  // of the bytes.
  const Seconds chunk = switch_reduces ? schedule.switch_inputs * constants_.switch_chunk : generation_.chunk;
  const Seconds filling{std::sqrt(slowness * chunk.value * bytes.value)};
  // A rank's own share does not travel, but is copied in its memory.
  const Seconds own_share = schedule.scale_up_load > 0 ? buffer / ranks / copy_rate_ : Seconds{};
  // A stage holds a chunk of every tree, and they move at the transfer's own pace.
  const Bytes held = schedule.trees * (tree_stage_rate * constants_.tree_stage);
  const Seconds stage = constants_.proxy_step + (held < buffer ? bytes * (held / buffer) : bytes);
  const Timing streamed = {
      .delay = first_byte + filling + own_share + slowness * schedule.stages * stage,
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
  const Wire wire = {
      time_on(schedule.scale_up_load, nodes_.scale_up_rate, topology::LinkRole::ScaleUp),
      time_on(schedule.nic_load / ports_of_gpu_, port_rate_, topology::LinkRole::Nic), usual_fabric_latency,
      time_on(schedule.crossing.of_link / schedule.volume, site_rate_, topology::LinkRole::Fabric),
      site_latency_};
  return time(schedule, ranks, buffer, wire).total();
}

}  // namespace lockstep::sim
