#include "platforms/degraded.hpp"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "common/input/keys.hpp"
#include "platforms/cluster.hpp"

namespace lockstep::platforms {
namespace {

constexpr Range factor = between(1, 1e6);

}  // namespace

void describe(Keys& keys, SlowGpu& slow) {
  keys.require("rank", slow.rank, "The rank that runs on it, from 0");
  keys.require("slowdown", slow.slowdown, "The factor on its kernels' times", factor);
}

void describe(Keys& keys, SlowNic& slow) {
  keys.require("node", slow.node, "The node's number in the installed machine, from 0");
  keys.add("nic", slow.nic, 0, "The NIC's number in its node, from 0");
  keys.require("slowdown", slow.slowdown, "What its bandwidth is divided by, both ways", factor);
}

void describe(Keys& keys, SlowLink& slow) {
  keys.require("link", slow.link, "Its name, such as \"leaf3 -> spine17\"");
  keys.require("slowdown", slow.slowdown, "What its bandwidth is divided by, both ways", factor);
}

void describe(Keys& keys, SlowSwitch& slow) {
  keys.require("switch", slow.name, "Its name, such as \"spine17\"");
  keys.require("slowdown", slow.slowdown, "What the bandwidth of each of its cables is divided by", factor);
}

void describe(Keys& keys, Degraded& degraded) {
  keys.add("slow_gpus", degraded.slow_gpus, {}, "Stragglers");
  keys.add("jitter", degraded.jitter, 0,
           "Standard deviation of each GPU's speed, as a fraction, drawn once for each GPU", between(0, 0.5));
  keys.add("slow_nics", degraded.slow_nics, {}, "NICs below their line rate");
  keys.add("slow_links", degraded.slow_links, {}, "Cables below their line rate");
  keys.add("slow_switches", degraded.slow_switches, {}, "Switches whose cables are all slow");
  keys.add("dead_links", degraded.dead_links, {},
           "Cables that traffic is routed around, such as \"leaf3 -> spine17\" or \"node0/nic2 -> leaf2\"");
  keys.add("dead_switches", degraded.dead_switches, {},
           "Switches that traffic is routed around, such as \"spine17\" or \"core[0-31]\"");
}

void check(const Degraded& degraded, const Cluster& cluster, Problems& problems) {
  std::set<int> ranks;
  for (size_t index = 0; index < degraded.slow_gpus.size(); ++index) {
    const int rank = degraded.slow_gpus[index].rank;
    const std::string key = fmt::format("degraded.slow_gpus.{}.rank", index);
    if (rank >= cluster.gpus) {
      problems.add(key, fmt::format("there is no rank {}; use 0 to {}", rank, cluster.gpus - 1));
    } else if (!ranks.insert(rank).second) {
      problems.add(key, fmt::format("rank {} is listed twice; give it one slowdown", rank));
    }
  }
  std::set<std::pair<int, int>> nics;
  for (size_t index = 0; index < degraded.slow_nics.size(); ++index) {
    const SlowNic& slow = degraded.slow_nics[index];
    const std::string key = fmt::format("degraded.slow_nics.{}", index);
    if (slow.node >= installed_nodes(cluster)) {
      problems.add(key + ".node",
                   fmt::format("there is no node {}; use 0 to {}", slow.node, installed_nodes(cluster) - 1));
    } else if (slow.nic >= *cluster.nics_per_node) {
      problems.add(key + ".nic", fmt::format("there is no NIC {}; a node has {}, numbered from 0", slow.nic,
                                             *cluster.nics_per_node));
    } else if (!nics.emplace(slow.node, slow.nic).second) {
      problems.add(
          key, fmt::format("NIC {} of node {} is listed twice; give it one slowdown", slow.nic, slow.node));
    }
  }
}

}  // namespace lockstep::platforms
