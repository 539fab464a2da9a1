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
  keys.require("rank", slow.rank, "The rank that runs on the slow GPU, counted from 0");
  keys.require("slowdown", slow.slowdown,
               "How many times longer the GPU's kernels take. For example, 1.3 makes them take 30% longer",
               factor);
}

void describe(Keys& keys, SlowNic& slow) {
  keys.require("node", slow.node, "The number of the NIC's node among all installed nodes, counted from 0");
  keys.add("nic", slow.nic, 0, "The number of the NIC within its node, counted from 0");
  keys.require("slowdown", slow.slowdown, "The NIC's bandwidth is divided by this number, in both directions",
               factor);
}

void describe(Keys& keys, SlowLink& slow) {
  keys.require("link", slow.link, "The name of the cable, such as \"leaf3 -> spine17\"");
  keys.require("slowdown", slow.slowdown,
               "The cable's bandwidth is divided by this number, in both directions", factor);
}

void describe(Keys& keys, SlowSwitch& slow) {
  keys.require("switch", slow.name, "The name of the switch, such as \"spine17\"");
  keys.require("slowdown", slow.slowdown,
               "The bandwidth of each of the switch's cables is divided by this number", factor);
}

void describe(Keys& keys, Degraded& degraded) {
  keys.add("slow_gpus", degraded.slow_gpus, {}, "GPUs that compute more slowly than the rest (stragglers)");
  keys.add("jitter", degraded.jitter, 0,
           "Give each GPU its own random speed, which it keeps for the whole job. This is the standard "
           "deviation, as a fraction of the normal speed",
           between(0, 0.5));
  keys.add("slow_nics", degraded.slow_nics, {}, "NICs that run below their normal bandwidth");
  keys.add("slow_links", degraded.slow_links, {}, "Cables that run below their normal bandwidth");
  keys.add("slow_switches", degraded.slow_switches, {},
           "Switches whose cables all run below their normal bandwidth");
  keys.add("dead_links", degraded.dead_links, {},
           "Cables that are down, such as \"leaf3 -> spine17\" or \"node0/nic2 -> leaf2\". Traffic is routed "
           "around them");
  keys.add("dead_switches", degraded.dead_switches, {},
           "Switches that are down, such as \"spine17\" or \"core[0-31]\". Traffic is routed around them");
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
