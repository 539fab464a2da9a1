#include "platforms/facility.hpp"

namespace lockstep::platforms {

void describe(Keys& keys, Facility& facility) {
  keys.add("host_watts_per_gpu", facility.host_watts_per_gpu, 300,
           "The power that CPUs, host memory, fans and the network draw, in watts for each GPU. The default "
           "is an estimate",
           between(0, 1e5));
  keys.add("pue", facility.pue, 1.2,
           "The power usage effectiveness: the power of the whole site, including cooling, divided by the "
           "power of its computers. The default is an estimate",
           between(1, 10));
}

}  // namespace lockstep::platforms
