#include "analysis/step/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/input/table.hpp"
#include "common/names.hpp"
#include "topology/network/nodes.hpp"

namespace lockstep::analysis {

namespace {

using topology::LinkId;
using workloads::Purpose;

constexpr size_t links_named = 5;
/// A rank or link stands out once its excess is this share of the step.
constexpr double outlier_share = 0.01;
/// With no outlier, the network is blamed once exposed communication is this share of the step.
constexpr double exposed_share = 0.05;

/// Coarse enough that ties stay ties whatever the order of additions, so that the lowest number wins them.
double rounded_share(Seconds part, Seconds step) {
  return std::round(part / step * 1e7);
}

Seconds busy_time(const sim::Replay& replay, const topology::Router& router, LinkId link) {
  return replay.links[link].bytes / router.links()[link].capacity;
}

/// A link that is only watched, never held, can be credited with a little more than it could carry.
double peak_use(const sim::Replay& replay, const topology::Router& router, LinkId link) {
  return std::min(1.0, replay.links[link].peak / router.links()[link].capacity);
}

LinkReport report(const sim::Replay& replay, const topology::Router& router, LinkId link) {
  return {router.link_name(link),
          router.tier_names()[router.links()[link].tier],
          router.links()[link].capacity,
          replay.links[link].bytes,
          busy_time(replay, router, link) / replay.time,
          peak_use(replay, router, link),
          router.links()[link].cables};
}

std::vector<LinkId> used_links(const sim::Replay& replay) {
  std::vector<LinkId> used;
  used.reserve(replay.links.size());
  for (LinkId link = 0; link < std::ssize(replay.links); ++link) {
    if (replay.links[link].bytes.value > 0 && replay.time.value > 0) {
      used.push_back(link);
    }
  }
  return used;
}

std::vector<TierReport> report_tiers(const sim::Replay& replay, const topology::Router& router,
                                     const std::vector<LinkId>& used) {
  std::vector<TierReport> tiers;
  for (const std::string& name : router.tier_names()) {
    tiers.push_back({name});
  }
  for (const LinkId link : used) {
    TierReport& tier = tiers[router.links()[link].tier];
    const int cables = router.links()[link].cables;
    tier.links += cables;
    tier.bytes += replay.links[link].bytes;
    tier.mean_use += (busy_time(replay, router, link) / replay.time - tier.mean_use) * cables / tier.links;
    tier.peak_use = std::max(tier.peak_use, peak_use(replay, router, link));
  }
  return tiers;
}

/// The `count` items of highest score, the lowest number first among equals.
template <class Score>
std::vector<int> highest(const std::vector<int>& items, size_t count, Score score) {
  std::vector<std::pair<double, int>> ranked;
  for (const int item : items) {
    if (const std::pair entry(-score(item), item); ranked.size() < count || entry < ranked.back()) {
      ranked.insert(std::ranges::upper_bound(ranked, entry), entry);
      ranked.resize(std::min(ranked.size(), count));
    }
  }
  std::vector<int> best;
  std::ranges::transform(ranked, std::back_inserter(best), &std::pair<double, int>::second);
  return best;
}

void find_rank(const sim::Replay& replay, const workloads::Trace& trace, const sim::Machine& machine,
               Diagnosis& diagnosis) {
  const std::vector<Seconds>& times = replay.kernel_time_of_rank;
  std::vector<Seconds> mean_of_program(trace.blocks.size());
  std::vector<int> ranks_of_program(trace.blocks.size());
  std::vector<int> ranks;
  for (int rank = 0; rank < trace.ranks(); ++rank) {
    const int program = trace.program_of_rank[rank];
    mean_of_program[program] += (times[rank] - mean_of_program[program]) / ++ranks_of_program[program];
    ranks.push_back(rank);
  }
  const std::vector<double> slowdowns = sim::slowdowns_beyond_pace(machine, trace);
  // A rank without peers is compared with itself at full speed.
  const auto excess = [&](int rank) {
    const Seconds usual = mean_of_program[trace.program_of_rank[rank]];
    return times[rank] - std::min(usual, times[rank] / slowdowns[rank]);
  };
  const int outlier =
      highest(ranks, 1, [&](int rank) { return rounded_share(excess(rank), replay.time); })[0];
  const int busiest = highest(ranks, 1, [&](int rank) { return rounded_share(times[rank], replay.time); })[0];
  const bool stands_out = excess(outlier) > outlier_share * replay.time;
  diagnosis.rank = stands_out ? outlier : busiest;
  diagnosis.rank_excess = stands_out ? excess(outlier) : Seconds{};
}

/// `lost` is the most that any link can have cost.
void find_links(const sim::Replay& replay, const topology::Router& router, Seconds lost,
                Diagnosis& diagnosis) {
  const std::vector<LinkId> used = used_links(replay);
  diagnosis.tiers = report_tiers(replay, router, used);
  const auto busy = [&](LinkId link) { return rounded_share(busy_time(replay, router, link), replay.time); };
  for (const LinkId link : highest(used, links_named, busy)) {
    diagnosis.busiest_links.push_back(report(replay, router, link));
  }
  const auto excess = [&](LinkId link) {
    // The links between sites are all alike, so they stand out by the time that they cost.
    const Seconds busy = busy_time(replay, router, link);
    return router.links()[link].joins_sites
               ? std::min(busy, replay.breakdown.between_sites)
               : busy - diagnosis.tiers[router.links()[link].tier].mean_use * replay.time;
  };
  for (const LinkId link :
       highest(used, 1, [&](LinkId each) { return rounded_share(excess(each), replay.time); })) {
    // A link that never filled up slowed nothing.
    const bool stands_out =
        std::min(excess(link), lost) > outlier_share * replay.time && peak_use(replay, router, link) > 0.5;
    diagnosis.link = stands_out ? report(replay, router, link) : diagnosis.busiest_links.front();
    diagnosis.link_excess = stands_out ? std::min(excess(link), lost) : Seconds{};
  }
  std::erase_if(diagnosis.tiers, [](const TierReport& tier) { return tier.links == 0; });
}

void describe_machine(const sim::Machine& machine, int ranks, Diagnosis& diagnosis) {
  const topology::Nodes nodes = nodes_of(machine.cluster);
  std::vector<bool> has_node(nodes.count);
  std::vector<bool> has_domain(nodes.count);
  for (const topology::GpuId gpu : std::span(machine.gpu_of_rank).first(ranks)) {
    has_node[gpu / nodes.gpus] = true;
    has_domain[machine.router->domain_of(gpu)] = true;
  }
  diagnosis.nodes = static_cast<int>(std::count(has_node.begin(), has_node.end(), true));
  diagnosis.domains = static_cast<int>(std::count(has_domain.begin(), has_domain.end(), true));
  diagnosis.idle_gpus = machine.idle_gpus;
  if (machine.oversubscribed_tier) {
    diagnosis.oversubscribed = {*machine.oversubscribed_tier, machine.cluster.fabric.oversubscription};
  }
}

Json to_json(const LinkReport& link) {
  return {{"name", link.name},         {"tier", link.tier},         {"bytes", link.bytes.value},
          {"mean_use", link.mean_use}, {"peak_use", link.peak_use}, {"cables", link.cables}};
}

}  // namespace

Diagnosis diagnose(const sim::Replay& replay, const workloads::Trace& trace, const sim::Machine& machine) {
  Diagnosis diagnosis;
  describe_machine(machine, trace.ranks(), diagnosis);
  if (replay.time.value == 0) {
    return diagnosis;
  }
  Seconds exposed;
  for (const Purpose purpose :
       {Purpose::Tp, Purpose::Cp, Purpose::Ep, Purpose::Pp, Purpose::Dp, Purpose::OtherComm}) {
    exposed += replay.breakdown[purpose];
  }
  find_rank(replay, trace, machine, diagnosis);
  const Seconds lost = exposed + replay.breakdown.wait - replay.breakdown.wait_for_slowest;
  find_links(replay, *machine.router, lost, diagnosis);
  if (diagnosis.rank_excess > diagnosis.link_excess) {
    diagnosis.held_back_by = Culprit::Rank;
  } else if (diagnosis.link && (diagnosis.link_excess.value > 0 || exposed > exposed_share * replay.time)) {
    diagnosis.held_back_by = Culprit::Link;
  }
  return diagnosis;
}

LinkReport report_of_link(const sim::Replay& replay, const topology::Router& router, LinkId link) {
  return report(replay, router, link);
}

void for_each_used_link(const sim::Replay& replay, const topology::Router& router,
                        const std::function<void(const LinkReport&)>& visit, const Progress& progress) {
  const std::vector<LinkId> used = used_links(replay);
  Meter visited(progress, used.size());
  for (const LinkId link : used) {
    visit(report(replay, router, link));
    visited.add();
  }
}

std::string links_csv(const sim::Replay& replay, const topology::Router& router, const Progress& progress) {
  std::string text =
      csv_line({"link", "tier", "capacity_bytes_per_s", "bytes", "mean_use", "peak_use", "cables"});
  const auto add_row = [&](const LinkReport& link) {
    text += csv_line({link.name, link.tier, fmt::format("{:.0f}", link.capacity.value),
                      fmt::format("{:.0f}", link.bytes.value), fmt::format("{:.6g}", link.mean_use),
                      fmt::format("{:.6g}", link.peak_use), std::to_string(link.cables)});
  };
  for_each_used_link(replay, router, add_row, progress);
  return text;
}

void add_to_result(const Diagnosis& diagnosis, Json& result) {
  Json network = {{"tiers", Json::array()}, {"busiest_links", Json::array()}};
  for (const TierReport& tier : diagnosis.tiers) {
    network["tiers"].push_back({{"name", tier.name},
                                {"links", tier.links},
                                {"bytes", tier.bytes.value},
                                {"mean_use", tier.mean_use},
                                {"peak_use", tier.peak_use}});
  }
  for (const LinkReport& link : diagnosis.busiest_links) {
    network["busiest_links"].push_back(to_json(link));
  }
  if (diagnosis.oversubscribed) {
    network["oversubscribed_tier"] = diagnosis.oversubscribed->first;
  }
  result["placement"] = {
      {"nodes", diagnosis.nodes}, {"domains", diagnosis.domains}, {"idle_gpus", diagnosis.idle_gpus}};
  result["network"] = std::move(network);
  result["diagnosis"] = {{"held_back_by", name_of(diagnosis.held_back_by)},
                         {"rank", diagnosis.rank},
                         {"rank_excess_s", diagnosis.rank_excess.value}};
  if (diagnosis.link) {
    result["diagnosis"]["link"] = diagnosis.link->name;
    result["diagnosis"]["link_excess_s"] = diagnosis.link_excess.value;
  }
}

}  // namespace lockstep::analysis
