#include "topology/routing/spreader.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace lockstep::topology {
namespace {

/// Sums of amounts, by two keys.
using Amounts = std::map<int, std::map<int, double>>;

/// A difference of sums below this share of them is rounding error.
constexpr double negligible = 1e-12;

}  // namespace

Spreader::Spreader(ShortestPaths& paths, std::optional<Scatter> scatter)
    : paths_(paths), scatter_(scatter), held_(paths.graph().vertices()), sum_(paths.graph().first_link()) {}

int Spreader::spread(DeviceId from, DeviceId to, std::vector<LinkLoad>& loads) {
  paths_.aim_at(to);
  pour(from, 1);
  const int switches = drain();
  sum_.move_to(loads);
  return switches;
}

int Spreader::spread_all(std::span<const Terminal> senders, std::span<const Terminal> receivers,
                         std::vector<LinkLoad>& loads, const Progress& progress) {
  std::map<DeviceId, double> sent_by_leaf;
  Amounts sent_by_domain_and_leaf;
  for (const Terminal& sender : senders) {
    sent_by_leaf[sender.leaf] += sender.amount;
    sent_by_domain_and_leaf[sender.domain][sender.leaf] += sender.amount;
  }
  const std::vector<std::pair<DeviceId, double>> sources(sent_by_leaf.begin(), sent_by_leaf.end());
  Amounts received_by_leaf_and_domain;
  for (const Terminal& receiver : receivers) {
    received_by_leaf_and_domain[receiver.leaf][receiver.domain] += receiver.amount;
  }

  int switches = 1;
  Meter reached(progress, received_by_leaf_and_domain.size());
  for (const auto& [destination, received_by_domain] : received_by_leaf_and_domain) {
    paths_.aim_at(destination);
    // Count all pairs, less those within a domain, which never enter the fabric.
    double received = 0;
    for (const auto& [domain, amount] : received_by_domain) {
      received += amount;
      for (const auto& [source, sent] : sent_by_domain_and_leaf[domain]) {
        held_[source] += sent * amount;
      }
    }
    for (const auto& [source, sent] : sources) {
      const double between_domains = sent * received - std::exchange(held_[source], 0);
      if (between_domains > negligible * sent * received) {
        pour(source, between_domains);
      }
    }
    switches = std::max(switches, drain());
    reached.add();
  }
  sum_.move_to(loads);
  return switches;
}

void Spreader::pour(int vertex, double weight) {
  const int distance = paths_.distance(vertex);
  if (distance == 0) {
    return;
  }
  if (distance > farthest_) {
    farthest_ = distance;
    holders_by_distance_.resize(std::max<size_t>(holders_by_distance_.size(), distance + 1));
  }
  if (held_[vertex] == 0) {
    holders_by_distance_[distance].push_back(vertex);
  }
  held_[vertex] += weight;
}

void Spreader::divide(double weight, std::span<const Graph::Arc> arcs) {
  constexpr double least_factor = 1e-6;
  const double deviation = scatter_ ? std::sqrt(scatter_->weight_of_a_flow * arcs.size() / weight) : 0;
  widths_.clear();
  double all_widths = 0;
  for (const Graph::Arc& arc : arcs) {
    const double factor = scatter_ ? std::max(least_factor, 1 + deviation * scatter_->random.normal()) : 1;
    all_widths += widths_.emplace_back(arc.width * factor);
  }
  for (size_t index = 0; index < arcs.size(); ++index) {
    const double share = weight * (widths_[index] / all_widths);
    sum_.add(arcs[index].link, share);
    pour(arcs[index].to, share);
  }
}

int Spreader::drain() {
  for (int distance = farthest_; distance > 0; --distance) {
    for (const int vertex : holders_by_distance_[distance]) {
      divide(std::exchange(held_[vertex], 0), paths_.next_arcs(vertex));
    }
    holders_by_distance_[distance].clear();
  }
  return std::exchange(farthest_, 0) + 1;
}

}  // namespace lockstep::topology
