#include "topology/routing/shortest_paths.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::topology {
namespace {

/// 1 GiB of distances, enough for the largest torus. Beyond it they are forgotten, and searched for again.
constexpr size_t most_table_entries = size_t{1} << 28;
/// 24 MiB of arcs. Beyond it they are listed again.
constexpr size_t most_chosen_arcs = size_t{1} << 20;

}  // namespace

ShortestPaths::ShortestPaths(Graph graph)
    : graph_(std::move(graph)), class_of_(graph_.vertices(), -1), choices_(graph_.vertices()) {}

void ShortestPaths::aim_at(int destination) {
  if (destination == destination_) {
    return;
  }
  destination_ = destination;
  ++aim_;
  if (chosen_arcs_.size() > most_chosen_arcs) {
    chosen_arcs_.clear();
    choices_for_twins_.clear();
  }

  int& twins = class_of_[destination];
  if (twins < 0) {
    const auto classes = static_cast<int>(class_by_neighbours_.size());
    twins = class_by_neighbours_.try_emplace(neighbours_of(destination), classes).first->second;
    tables_.resize(class_by_neighbours_.size());
  }
  if (tables_[twins].empty()) {
    if (table_entries_ + graph_.vertices() > most_table_entries) {
      tables_ = std::vector<std::vector<int>>(tables_.size());
      table_entries_ = 0;
    }
    tables_[twins] = graph_.distances_from(neighbours_of(destination));
    table_entries_ += graph_.vertices();
  }
  to_neighbours_ = tables_[twins].data();
}

std::vector<int> ShortestPaths::neighbours_of(int vertex) const {
  std::vector<int> neighbours;
  for (const Graph::Arc& arc : graph_.arcs(vertex)) {
    neighbours.push_back(arc.to);
  }
  std::sort(neighbours.begin(), neighbours.end());
  neighbours.erase(std::unique(neighbours.begin(), neighbours.end()), neighbours.end());
  return neighbours;
}

const ShortestPaths::Choices& ShortestPaths::list_choices(int from) {
  // Only the last step differs between twins.
  const int closer = distance(from) - 1;
  const std::int64_t target = closer == 0 ? -1 - destination_ : twin_class();
  const auto [known, is_new] = choices_for_twins_.try_emplace(target * graph_.vertices() + from);
  if (is_new) {
    const size_t first = chosen_arcs_.size();
    std::ranges::copy_if(graph_.arcs(from), std::back_inserter(chosen_arcs_),
                         [&](const Graph::Arc& arc) { return distance(arc.to) == closer; });
    known->second = {0, first, chosen_arcs_.size() - first};
  }
  return choices_[from] = {aim_, known->second.first, known->second.count};
}

}  // namespace lockstep::topology
