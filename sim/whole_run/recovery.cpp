#include "sim/whole_run/recovery.hpp"

#include <cmath>

namespace lockstep::sim {
namespace {

/// A time that grows as a power of the number of GPUs.
struct Growth {
  double gpus;
  Seconds time;
  double power;

  Seconds at(int count) const { return time * std::pow(count / gpus, power); }
};

/// Through the 17 s on 16K GPUs and 200 s on 98K that FT-HSDP reports (arXiv 2602.00277, read second-hand).
constexpr Growth nccl_start{16'384, {17}, 1.376};

// ByteRobust (arXiv 2509.16293) timed both kinds of restart on 2,048 to 16,384 GPUs. These are fitted to what
// is left of its times without NCCL's start.
constexpr Growth requeueing{2048, {452}, 0.243};
constexpr Seconds process_start{47};

}  // namespace

Seconds restart_time(Recovery recovery, int gpus) {
  return (recovery == Recovery::Requeue ? requeueing.at(gpus) : process_start) + nccl_start.at(gpus);
}

}  // namespace lockstep::sim
