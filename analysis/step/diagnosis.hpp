// What a replay says about the machine: how hard each tier and link worked, and what held the step back.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/input/json.hpp"
#include "sim/replay/replay.hpp"

namespace lockstep::analysis {

/// Use is a fraction of the line rate: its mean over the step, and its highest at any moment.
struct LinkReport {
  std::string name;
  std::string tier;
  ByteRate capacity;
  Bytes bytes;
  double mean_use = 0;
  double peak_use = 0;
  /// More than one in a pool.
  int cables = 1;
};

/// Over the cables of one tier that carried anything. Each direction counts as a link.
struct TierReport {
  std::string name;
  int links = 0;
  Bytes bytes;
  double mean_use = 0;
  double peak_use = 0;
};

enum class Culprit { Nothing, Rank, Link };
constexpr auto names(Culprit) {
  return std::array{"nothing", "rank", "link"};
}

struct Diagnosis {
  std::vector<TierReport> tiers;
  /// Busiest first.
  std::vector<LinkReport> busiest_links;

  Culprit held_back_by = Culprit::Nothing;
  /// The rank whose kernels ran longest beyond its peers', and by how much; or else the busiest.
  int rank = 0;
  Seconds rank_excess;
  /// The link that was busy longest beyond the others of its tier, and by how much; or else the busiest.
  std::optional<LinkReport> link;
  Seconds link_excess;

  /// The tier that `cluster.fabric.oversubscription` thinned, and by how much.
  std::optional<std::pair<std::string, double>> oversubscribed;
  /// The nodes and the scale-up domains that the ranks are on.
  int nodes = 0;
  int domains = 0;
  /// Those that the job's segments pass over.
  int idle_gpus = 0;
};

Diagnosis diagnose(const sim::Replay& replay, const workloads::Trace& trace, const sim::Machine& machine);

LinkReport report_of_link(const sim::Replay& replay, const topology::Router& router, topology::LinkId link);

void for_each_used_link(const sim::Replay& replay, const topology::Router& router,
                        const std::function<void(const LinkReport&)>& visit, const Progress& progress = {});

/// Every link that carried anything, as CSV.
std::string links_csv(const sim::Replay& replay, const topology::Router& router,
                      const Progress& progress = {});

/// Adds `placement`, `network` and `diagnosis` to a result.
void add_to_result(const Diagnosis& diagnosis, Json& result);

}  // namespace lockstep::analysis
