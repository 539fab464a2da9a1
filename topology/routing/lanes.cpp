#include "topology/routing/lanes.hpp"

namespace lockstep::topology {

Lanes::Lanes(const Network& network, Routing routing)
    : count_(network.lanes()), node_gpus_(network.nodes().gpus) {
  const bool adapts = routing == Routing::Adaptive || routing == Routing::NonMinimal;
  const int gpus = network.planes() > 1 ? network.nodes().count * node_gpus_ : 0;
  health_.assign(static_cast<size_t>(gpus / node_gpus_) * count_, 1);
  for (GpuId gpu = 0; gpu < gpus; ++gpu) {
    for (int lane = 0; lane < count_; ++lane) {
      const Cable& port = network.cables()[network.nic_cable(network.nic_of(gpu, lane))];
      double& health = health_[first_of(gpu) + lane];
      health = std::min(health, adapts || !port.alive() ? port.capacity() / port.rate : 1);
    }
  }
  if (std::ranges::all_of(health_, [](double health) { return health == 1; })) {
    health_.clear();
  }
}

std::span<const double> Lanes::health_of(GpuId gpu) const {
  return health_.empty() ? std::span(health_) : std::span(health_).subspan(first_of(gpu), count_);
}

double Lanes::share(GpuId from, GpuId to, int lane) const {
  const std::span<const double> sending = health_of(from);
  const std::span<const double> receiving = health_of(to);
  double total = 0;
  for (size_t each = 0; each < sending.size(); ++each) {
    total += std::min(sending[each], receiving[each]);
  }
  return total > 0 ? std::min(sending[lane], receiving[lane]) / total : 1.0 / count_;
}

}  // namespace lockstep::topology
