// What is wrong with a cluster for the whole of a job: slow GPUs, and slow or dead parts of the network.
#pragma once

#include <string>
#include <vector>

#include "common/errors.hpp"

namespace lockstep {
class Keys;
}

namespace lockstep::platforms {

struct Cluster;

// A slowdown of 2 halves a speed or a bandwidth.

struct SlowGpu {
  int rank = 0;
  double slowdown = 1;
};

struct SlowNic {
  int node = 0;
  int nic = 0;
  double slowdown = 1;
};

struct SlowLink {
  std::string link;
  double slowdown = 1;
};

struct SlowSwitch {
  std::string name;
  double slowdown = 1;
};

struct Degraded {
  std::vector<SlowGpu> slow_gpus;
  double jitter = 0;
  std::vector<SlowNic> slow_nics;
  std::vector<SlowLink> slow_links;
  std::vector<SlowSwitch> slow_switches;
  std::vector<std::string> dead_links;
  std::vector<std::string> dead_switches;
};

void describe(Keys& keys, SlowGpu& slow);
void describe(Keys& keys, SlowNic& slow);
void describe(Keys& keys, SlowLink& slow);
void describe(Keys& keys, SlowSwitch& slow);
void describe(Keys& keys, Degraded& degraded);

/// Checks ranks, nodes and NICs against a resolved cluster. Names are checked when the network is built.
void check(const Degraded& degraded, const Cluster& cluster, Problems& problems);

}  // namespace lockstep::platforms
