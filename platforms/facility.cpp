#include "platforms/facility.hpp"

namespace lockstep::platforms {

void describe(Keys& keys, Facility& facility) {
  keys.add("host_watts_per_gpu", facility.host_watts_per_gpu, 300,
           "A GPU's share of the CPUs, memory, fans and network, in watts; the default is an estimate",
           between(0, 1e5));
  keys.add("pue", facility.pue, 1.2,
           "Power usage effectiveness: the site's power over its computers'; the default is an estimate",
           between(1, 10));
}

}  // namespace lockstep::platforms
