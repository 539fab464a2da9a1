#include "sim/replay/channels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "common/text.hpp"
#include "sim/collectives/across_sites.hpp"
#include "sim/collectives/token_dispatch.hpp"

namespace lockstep::sim {

namespace {

using topology::LinkRole;
using workloads::CollectiveKind;

ByteRate usable_capacity(const topology::Link& link, const Protocol& protocol, ByteRate background) {
  const ByteRate usable = protocol.usable(link.capacity, link.role) * link.efficiency;
  // In a fair share with the job, other traffic gets what it asks for, up to half.
  return link.role == LinkRole::Nic ? usable - std::min(background, usable / 2) : usable;
}

class ChannelBuilder {
 public:
  ChannelBuilder(const workloads::Trace& trace, const Exchanges& exchanges, Machine& machine,
                 std::span<const JobTraffic> jobs, Algorithm wanted, Channels& channels)
      : trace_(trace),
        exchanges_(exchanges),
        machine_(machine),
        jobs_(jobs),
        wanted_(wanted),
        channels_(channels),
        traffic_(*machine.router) {}

  /// Makes the group a channel, unless none of its ranks uses it. Communicators must come in order.
  void lay(int communicator, const std::vector<int>& ranks, const Progress& progress) {
    while (job_ + 1 < std::ssize(jobs_) && jobs_[job_ + 1].first_communicator <= communicator) {
      ++job_;
    }
    const bool pair = trace_.communicators[communicator].pairs;
    const std::vector<int>* made = nullptr;
    for (size_t position = 0; position < ranks.size(); ++position) {
      const Exchanges::Program& program = exchanges_.of_rank(ranks[position]);
      if (const std::optional<int> port = program.find({communicator, pair && position == 1})) {
        channels_.behind_ports[channels_.first_port[ranks[position]] + *port] =
            static_cast<int>(channels_.all.size());
        made = made != nullptr ? made : &program.exchanges[*port];
      }
    }
    if (made == nullptr) {
      return;
    }
    group_.gpus.resize(ranks.size());
    std::ranges::transform(ranks, group_.gpus.begin(), [&](int rank) { return machine_.gpu_of_rank[rank]; });
    rearrange(group_, *machine_.router);

    Channel channel{communicator, ranks, table_for(*made, group_, pair)};
    const std::vector<AlgorithmTable::Entry>& entries = channels_.algorithms_of(channel).entries;
    const int patterns = std::ranges::max(entries, {}, &AlgorithmTable::Entry::pattern).pattern + 1;
    channel.patterns.reserve(patterns);
    for (const AlgorithmTable::Entry& entry : entries) {
      if (entry.pattern == std::ssize(channel.patterns)) {
        traffic_.report_to(nth_portion_of(progress, entry.pattern, patterns));
        channel.patterns.push_back(pattern_of(entry, ranks, group_));
      }
    }
    channels_.all.push_back(std::move(channel));
  }

  /// The rails have then proved not to be copies, and the channels are of no use.
  bool tells_rails_apart() const { return tells_rails_apart_; }

 private:
  const Protocol& protocol() const { return jobs_[job_].protocol; }

  /// Software differs in how much of a link it fills. A later job has its own nodes' links as its software
  /// allows, and on the links that jobs share, its bytes weigh more or less instead.
  void adapt_to_job(std::vector<topology::LinkLoad>& loads) {
    for (auto& [link, weight] : loads) {
      const topology::Link& hardware = machine_.router->links()[link];
      const ByteRate own = usable_capacity(hardware, protocol(), {});
      if (hardware.role == LinkRole::Fabric) {
        weight *= channels_.capacities[link] / own;
      } else {
        channels_.capacities[link] = own;
      }
    }
  }

  Choice choose(const Exchange& exchange, workloads::Purpose purpose, const Group& group, bool pair) const {
    const Bytes buffer = exchange.bytes * exchange.every;
    const Shape shape =
        is_hierarchical(exchange.kind, group) && !pair ? shape_inside_site(group) : group.shape;
    Choice choice = pair ? choose_for_send(buffer, shape, protocol())
                         : choose_for_group(exchange, buffer, purpose, shape);
    if (!group.sites.empty()) {
      add_crossing(choice, exchange.kind, buffer, group.shape, protocol());
    }
    choice.estimate = choice.estimate / exchange.every;
    return choice;
  }

  Choice choose_for_group(const Exchange& exchange, Bytes buffer, workloads::Purpose purpose,
                          const Shape& shape) const {
    if (exchange.routing) {
      return choose_for_tokens(*exchange.routing, buffer, shape, protocol());
    }
    const auto wishes = jobs_[job_].algorithms.wishes(purpose, exchange.kind);
    // NCCL has only one way to run an all-to-all.
    const Algorithm wanted = wanted_ == Algorithm::Auto || exchange.kind == CollectiveKind::AllToAll
                                 ? first_possible(wishes, exchange.kind, shape, protocol().reducers())
                                 : wanted_;
    return choose_algorithm(exchange.kind, buffer, shape, protocol(), wanted);
  }

  int table_for(const std::vector<int>& made, const Group& group, bool pair) {
    const auto next = static_cast<int>(channels_.repertoires.size());
    const auto [known, is_new] = table_index_.try_emplace(
        {&made, group.shape, group.sites.empty() ? Shape{} : shape_inside_site(group)}, next);
    if (!is_new) {
      return known->second;
    }
    // Exchanges share a pattern if they differ only in their volume.
    std::map<std::tuple<Algorithm, CollectiveKind, std::optional<int>, std::optional<int>,
                        std::optional<workloads::TokenRouting>>,
             int>
        patterns;
    AlgorithmTable& table = channels_.repertoires.emplace_back();
    table.job = job_;
    for (const int index : made) {
      const Exchange& exchange = exchanges_.all[index];
      const Choice choice = choose(exchange, exchanges_.purposes[index], group, pair);
      // A ring crosses the same links for every kind but a broadcast.
      const bool circles = choice.algorithm == &ring_algorithm &&
                           exchange.kind != CollectiveKind::Broadcast && group.sites.empty();
      const auto key = std::tuple(choice.algorithm->name, circles ? CollectiveKind::AllReduce : exchange.kind,
                                  exchange.sent_load, exchange.received_load, exchange.routing);
      const int pattern = patterns.try_emplace(key, static_cast<int>(patterns.size())).first->second;
      table.entries.push_back({index, choice, pattern});
    }
    return next;
  }

  std::vector<double> factors(std::optional<int> load, const std::vector<int>& ranks) const {
    std::vector<double> result(ranks.size(), 1);
    for (size_t position = 0; load && position < ranks.size(); ++position) {
      result[position] = trace_.loads[*load].of_rank[ranks[position]];
    }
    return result;
  }

  Pattern pattern_of(const AlgorithmTable::Entry& entry, const std::vector<int>& ranks, const Group& group) {
    const Exchange& exchange = exchanges_.all[entry.exchange];
    const bool all_pairs = exchange.kind == CollectiveKind::AllToAll;
    const std::vector<double> sent = all_pairs ? factors(exchange.sent_load, ranks) : std::vector<double>{};
    const std::vector<double> received = all_pairs ? factors(exchange.received_load, ranks) : sent;
    const bool forwards = exchange.routing && forwards_tokens(*exchange.routing);
    if (forwards) {
      forwarded_token_traffic(*exchange.routing, group, {sent, received}, traffic_);
    } else if (is_hierarchical(exchange.kind, group)) {
      hierarchical_traffic(entry.choice, exchange.kind, group, protocol().reducers(), traffic_);
    } else {
      entry.choice.algorithm->traffic(exchange.kind, group, {sent, received}, traffic_);
    }
    traffic_.take(taken_);
    if (job_ > 0) {
      adapt_to_job(taken_.loads);
    }
    const Traffic& traffic = taken_;

    Pattern pattern{.wire = {.latency = traffic.latency},
                    .independent = all_pairs && !forwards,
                    .connections = entry.choice.schedule.connections};
    const std::vector<topology::Link>& links = machine_.router->links();
    double on_nic = 0;
    double on_any = 0;
    for (const auto& [link, weight] : traffic.loads) {
      const LinkRole role = links[link].role;
      on_nic = std::max(on_nic, role == LinkRole::Nic ? weight : 0);
      on_any = std::max(on_any, weight);
      if (role != LinkRole::Fabric) {
        Seconds& longest = role == LinkRole::Nic ? pattern.wire.nic : pattern.wire.scale_up;
        longest = std::max(longest, Bytes{weight} / channels_.capacities[link]);
      } else if (links[link].joins_sites) {
        pattern.wire.long_link = std::max(pattern.wire.long_link, Bytes{weight} / channels_.capacities[link]);
        pattern.wire.long_latency = std::max(pattern.wire.long_latency, links[link].latency);
      }
    }
    pattern.flow_per_byte = on_nic > 0 ? on_nic : on_any;
    tells_rails_apart_ = !channels_.rails.add_copies(ranks, taken_.loads) || tells_rails_apart_;
    pattern.uses.reserve(traffic.loads.size());
    for (const auto& [link, weight] : traffic.loads) {
      pattern.uses.push_back({link, links[link].can_limit, weight / pattern.flow_per_byte});
    }
    return pattern;
  }

  const workloads::Trace& trace_;
  const Exchanges& exchanges_;
  Machine& machine_;
  std::span<const JobTraffic> jobs_;
  int job_ = 0;
  Algorithm wanted_;
  Channels& channels_;
  TrafficBuilder traffic_;
  bool tells_rails_apart_ = false;
  /// Scratch space.
  Group group_;
  Traffic taken_;
  /// Only looked up in, so the order of the pointers affects nothing.
  std::map<std::tuple<const std::vector<int>*, Shape, Shape>, int> table_index_;
};

void require_membership(const workloads::Trace& trace, const Exchanges& exchanges, const Channels& channels) {
  for (int rank = 0; rank < trace.ranks(); ++rank) {
    const std::span<const int> behind = channels.of_rank(rank);
    const auto missing = std::find(behind.begin(), behind.end(), -1);
    if (missing != behind.end()) {
      const Port port = exchanges.of_rank(rank).ports[missing - behind.begin()];
      const workloads::Communicator& communicator = trace.communicators[port.communicator];
      const char* role = !communicator.pairs ? "a member" : (port.receives ? "the receiver" : "the sender");
      throw InputError(
          fmt::format("rank {} uses the communicator {}, but is not {} of any of its groups; add it", rank,
                      quote(communicator.name), role));
    }
  }
}

}  // namespace

const AlgorithmTable::Entry* AlgorithmTable::find(int exchange) const {
  const auto found = std::lower_bound(entries.begin(), entries.end(), exchange,
                                      [](const Entry& entry, int wanted) { return entry.exchange < wanted; });
  return found != entries.end() && found->exchange == exchange ? &*found : nullptr;
}

Channels lay_channels(const workloads::Trace& trace, const Exchanges& exchanges, Machine& machine,
                      std::span<const JobTraffic> jobs, const LayingOptions& options) {
  Channels channels{.first_port = {0},
                    .pauses = machine.cluster.fabric.flow_control == topology::FlowControl::Pfc};
  // Where a pattern backs up depends on its own weights, without those of its copies.
  if (options.folds_rails && !channels.pauses) {
    channels.rails = Rails(trace, machine);
  }
  const ByteRate background = options.background / ports_of_nic(machine.cluster.fabric);
  channels.capacities.reserve(machine.router->links().size());
  for (const topology::Link& link : machine.router->links()) {
    channels.capacities.push_back(usable_capacity(link, jobs.front().protocol, background));
  }
  for (int rank = 0; rank < trace.ranks(); ++rank) {
    channels.first_port.push_back(channels.first_port.back() + exchanges.of_rank(rank).ports.size());
  }
  channels.behind_ports.assign(channels.first_port.back(), -1);

  size_t groups = 0;
  size_t places = 0;
  for (const workloads::Communicator& communicator : trace.communicators) {
    for (const std::vector<int>& ranks : communicator.groups) {
      groups += channels.rails.is_left_out(ranks) ? 0 : 1;
      places += ranks.size();
    }
  }
  channels.all.reserve(options.first_ranks_only ? 0 : groups);

  // Smaller groups are routed too soon to be worth reports of their own.
  constexpr size_t large_group = 1 << 10;
  const auto is_first = [&](int rank) { return exchanges.of_rank(rank).first_rank == rank; };
  ChannelBuilder builder(trace, exchanges, machine, jobs, options.wanted, channels);
  Meter laid(options.progress, places);
  for (int communicator = 0; communicator < std::ssize(trace.communicators); ++communicator) {
    for (const std::vector<int>& ranks : trace.communicators[communicator].groups) {
      if (options.first_ranks_only ? std::ranges::any_of(ranks, is_first)
                                   : !channels.rails.is_left_out(ranks)) {
        builder.lay(communicator, ranks, ranks.size() >= large_group ? laid.next(ranks.size()) : nullptr);
      }
      if (builder.tells_rails_apart()) {
        return lay_channels(trace, exchanges, machine, jobs,
                            {options.wanted, options.background, options.progress});
      }
      laid.add(ranks.size());
    }
  }
  for (int rank = 0; rank < trace.ranks(); ++rank) {
    if (const int stand_in = channels.rails.stand_in(rank); stand_in != rank) {
      std::ranges::copy(channels.of_rank(stand_in), channels.behind_ports.data() + channels.first_port[rank]);
    }
  }
  if (!options.first_ranks_only) {
    require_membership(trace, exchanges, channels);
  }
  return channels;
}

}  // namespace lockstep::sim
