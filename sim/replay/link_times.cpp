#include "sim/replay/link_times.hpp"

#include <algorithm>
#include <map>

namespace lockstep::sim {
namespace {

/// How often a program makes each exchange.
std::map<int, double> count_exchanges(const Program& program) {
  std::map<int, double> times;
  for (const Program::Stream& stream : program.streams) {
    for (const Program::Step& step : stream.steps) {
      if (step.port != Program::none && !step.receives) {
        ++times[step.exchange];
      }
    }
  }
  return times;
}

}  // namespace

void for_each_link_time(const ReplaySetup& setup, const LinkTimeVisitor& visit) {
  std::vector<std::map<int, double>> made;
  std::ranges::transform(setup.programs, std::back_inserter(made), count_exchanges);
  std::vector<double> volumes;
  for (int number = 0; const Channel& channel : setup.channels.all) {
    std::map<int, double>& times = made[setup.exchanges.program_of_rank[channel.ranks.front()]];
    volumes.assign(channel.patterns.size(), 0);
    for (const AlgorithmTable::Entry& entry : setup.channels.algorithms_of(channel).entries) {
      volumes[entry.pattern] += times[entry.exchange] * setup.exchanges.all[entry.exchange].bytes.value *
                                entry.choice.schedule.volume;
    }
    for (size_t index = 0; index < volumes.size(); ++index) {
      const Bytes flow{volumes[index] * channel.patterns[index].flow_per_byte};
      for (const Pattern::Use& use : channel.patterns[index].uses) {
        visit(number, index, use.link, flow * use.weight / setup.channels.capacities[use.link]);
      }
    }
    ++number;
  }
}

}  // namespace lockstep::sim
