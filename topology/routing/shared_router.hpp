// One router for several owners, such as the jobs on one machine.
#pragma once

#include <memory>
#include <utility>

#include "topology/routing/router.hpp"

namespace lockstep::topology {

class SharedRouter final : public Router {
 public:
  explicit SharedRouter(std::shared_ptr<Router> router) : router_(std::move(router)) {}

  const std::vector<Link>& links() const override { return router_->links(); }
  const std::vector<std::string>& tier_names() const override { return router_->tier_names(); }
  std::string link_name(LinkId link) const override { return router_->link_name(link); }
  int domain_of(GpuId gpu) const override { return router_->domain_of(gpu); }
  int site_of(GpuId gpu) const override { return router_->site_of(gpu); }
  int nic_of(GpuId gpu) const override { return router_->nic_of(gpu); }
  bool domains_are_switched() const override { return router_->domains_are_switched(); }

  Path route(GpuId from, GpuId to, double weight, std::vector<LinkLoad>& loads) override {
    return router_->route(from, to, weight, loads);
  }

  Path route_all_pairs(std::span<const GpuId> gpus, std::span<const double> sent,
                       std::span<const double> received, std::vector<LinkLoad>& loads) override {
    return router_->route_all_pairs(gpus, sent, received, loads);
  }

  Path route_all_pairs_with_progress(std::span<const GpuId> gpus, std::span<const double> sent,
                                     std::span<const double> received, std::vector<LinkLoad>& loads,
                                     const Progress& progress) override {
    return router_->route_all_pairs_with_progress(gpus, sent, received, loads, progress);
  }

  std::vector<LinkId> twin_links(int rails) const override { return router_->twin_links(rails); }

 private:
  std::shared_ptr<Router> router_;
};

}  // namespace lockstep::topology
