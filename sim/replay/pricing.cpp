#include "sim/replay/pricing.hpp"

#include "sim/replay/replay.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

platforms::Tuning tuning_of(const Machine& machine, bool in_job) {
  platforms::Tuning tuning = platforms::tuning_for(machine.software, machine.cluster.gpu);
  if (!in_job) {
    tuning.scale_up_efficiency = 1;
    tuning.network_efficiency = 1;
    tuning.collective_overhead = {};
  }
  return tuning;
}

std::vector<Program> compile_programs(const workloads::Trace& trace, const Machine& machine,
                                      const platforms::Tuning& tuning, const Exchanges& exchanges,
                                      const Channels& channels, const std::vector<int>& recorded_ranks,
                                      const Progress& progress) {
  const double pace = pace_of_slowest(machine, trace);
  return compile_programs(
      trace,
      [&](int /*rank*/) {
        return Pricing{machine.cluster.gpu, tuning, pace};
      },
      exchanges, channels, recorded_ranks, progress);
}

std::vector<Program> compile_programs(const workloads::Trace& trace,
                                      const std::function<Pricing(int rank)>& pricing_of,
                                      const Exchanges& exchanges, const Channels& channels,
                                      const std::vector<int>& recorded_ranks, const Progress& progress) {
  std::vector<bool> recorded(exchanges.programs.size());
  for (const int rank : recorded_ranks) {
    recorded[exchanges.program_of_rank[rank]] = true;
  }
  const Program none;
  std::vector<Program> programs;
  Meter compiled(progress, exchanges.programs.size());
  for (int index = 0; index < std::ssize(exchanges.programs); ++index) {
    Pricing pricing = pricing_of(exchanges.programs[index].first_rank);
    pricing.estimate = [&](int port, int exchange) {
      const Channel& channel = channels.all[channels.of_rank(exchanges.programs[index].first_rank)[port]];
      const AlgorithmTable::Entry* entry = channels.algorithms_of(channel).find(exchange);
      return entry != nullptr && channel.ranks.size() > 1 ? entry->choice.estimate : Seconds{};
    };
    programs.push_back(
        compile(trace, exchanges, index, pricing, recorded[index], index > 0 ? programs.back() : none));
    compiled.add();
  }
  return programs;
}

Timing timing_of(const Exchange& exchange, const Choice& choice, const Channel& channel, const Wire& wire,
                 const Protocol& protocol) {
  const auto ranks = static_cast<int>(channel.ranks.size());
  const Bytes buffer = exchange.bytes * exchange.every;
  const double volume = buffer.value * choice.schedule.volume;
  const Wire whole = {wire.scale_up * volume, wire.nic * volume, wire.latency, wire.long_link * volume,
                      wire.long_latency};
  const Timing timing = ranks > 1 ? protocol.time(choice.schedule, ranks, buffer, whole) : Timing{};
  return {timing.delay / exchange.every, timing.streaming / exchange.every};
}

std::vector<Program> price_alone(const workloads::Trace& trace, Machine& machine,
                                 const platforms::Tuning& tuning) {
  const Protocol protocol(machine.cluster, tuning);
  const Exchanges exchanges(trace);
  const Channels channels = lay_channels(trace, exchanges, machine, protocol, {.first_ranks_only = true});
  std::vector<Program> programs = compile_programs(trace, machine, tuning, exchanges, channels, {});
  const ReplaySetup setup{trace,    machine,  exchanges,
                          channels, programs, slowdowns_beyond_pace(machine, trace)};
  for (size_t index = 0; index < programs.size(); ++index) {
    const int rank = exchanges.programs[index].first_rank;
    const auto lone_time = [&](const Program::Step& step) {
      const Channel& channel = channels.all[channels.of_rank(rank)[step.port]];
      const AlgorithmTable::Entry* entry = channels.algorithms_of(channel).find(step.exchange);
      return entry == nullptr ? Seconds{}
                              : timing_of(exchanges.all[step.exchange], entry->choice, channel,
                                          channel.patterns[entry->pattern].wire, protocol)
                                    .total();
    };
    std::vector<std::optional<Seconds>> of_exchange(exchanges.all.size());
    for (Program::Stream& stream : programs[index].streams) {
      for (Program::Step& step : stream.steps) {
        if (step.port == Program::none) {
          step.duration = step.duration * setup.scale(rank, step.load);
        } else if (!step.receives) {
          std::optional<Seconds>& known = of_exchange[step.exchange];
          known = known ? known : lone_time(step);
          step.duration = *known;
        }
      }
    }
  }
  return programs;
}

}  // namespace lockstep::sim
