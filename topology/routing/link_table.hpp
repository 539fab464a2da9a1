// The links that a router hands out, and sums of loads on them.
#pragma once

#include <string>
#include <vector>

#include "topology/network/fabric_spec.hpp"
#include "topology/network/network.hpp"
#include "topology/routing/router.hpp"

namespace lockstep::topology {

/// Rounds to 40 significant bits. The replay folds links whose capacities and loads are equal, so sums that
/// differ only in the order of their terms must come out the same.
double rounded(double value);

/// Links come in pairs, one each way. A dead cable has none.
class LinkTable {
 public:
  static constexpr LinkId none = -1;

  explicit LinkTable(const Network& network, const Background& background = {});

  const std::vector<Link>& links() const { return links_; }
  const std::vector<std::string>& tier_names() const { return tier_names_; }

  /// Gives a cable links of its own, if it is alive.
  void add_cable(CableId cable);
  /// Adds the links of a pool of cables, of which `member` is one. Returns the one that runs as `member`
  /// does.
  LinkId add_pool(CableId member, ByteRate capacity, bool can_limit, int cables = 1, double efficiency = 1);

  /// Adds the links of one of the network's site cables. Returns the one that leaves its site `a`.
  LinkId add_site_cable(const Cable& cable);

  /// The link from a cable's end `a` to its end `b`, or `none`. The next link runs the other way.
  LinkId link_of(CableId cable) const { return link_of_cable_[cable]; }
  CableId cable_of(LinkId link) const { return cable_of_pair_[link / 2]; }
  static bool runs_backward(LinkId link) { return link % 2 == 1; }

 private:
  bool is_like_previous(CableId cable) const;
  LinkId add_pair(Link link, double background, CableId member);
  double background_on(CableId cable) const;
  int tier_named(const std::string& name);
  int stage_of(DeviceId from, DeviceId to) const;

  const Network& network_;
  Background background_;
  std::vector<Link> links_;
  std::vector<std::string> tier_names_;
  std::vector<LinkId> link_of_cable_;
  std::vector<CableId> cable_of_pair_;
};

/// Adds up loads, at a cost that depends only on the links touched.
class LoadSum {
 public:
  /// No link before `first` may be added.
  explicit LoadSum(LinkId first = 0) : first_(first) {}

  void add(LinkId link, double weight) {
    const auto place = static_cast<size_t>(link - first_);
    if (place >= weights_.size()) {
      weights_.resize(place + 1);
    }
    if (weights_[place] == 0 && weight != 0) {
      touched_.push_back(link);
    }
    weights_[place] += weight;
  }

  /// Appends each link once, with its rounded sum times `factor`, and starts afresh.
  void move_to(std::vector<LinkLoad>& loads, double factor = 1);

 private:
  LinkId first_;
  std::vector<double> weights_;
  std::vector<LinkId> touched_;
};

}  // namespace lockstep::topology
