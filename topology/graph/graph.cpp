#include "topology/graph/graph.hpp"

#include <algorithm>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/pending/queue.hpp>
#include <utility>

namespace lockstep::topology {
namespace {

using Rows = boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, Graph::Arc,
                                                boost::no_property, unsigned, unsigned>;

Rows rows_of(int vertices, const std::vector<Graph::Edge>& edges) {
  std::vector<std::pair<unsigned, unsigned>> ends;
  std::vector<Graph::Arc> arcs;
  ends.reserve(2 * edges.size());
  arcs.reserve(2 * edges.size());
  for (const Graph::Edge& edge : edges) {
    ends.emplace_back(edge.a, edge.b);
    arcs.push_back({edge.b, edge.link, edge.width});
    ends.emplace_back(edge.b, edge.a);
    arcs.push_back({edge.a, edge.link + 1, edge.width});
  }
  return {boost::edges_are_unsorted_multi_pass, ends.begin(), ends.end(), arcs.begin(),
          static_cast<unsigned>(vertices)};
}

/// Visits what `sources` reach and `colors` has not seen yet.
template <class Visitor>
void search(const Rows& rows, std::span<const int> sources, std::vector<boost::default_color_type>& colors,
            Visitor visitor) {
  boost::queue<unsigned> queue;
  boost::breadth_first_visit(rows, sources.begin(), sources.end(), queue, boost::make_bfs_visitor(visitor),
                             colors.data());
}

}  // namespace

struct Graph::Storage {
  Rows rows;
  LinkId first_link = 0;
};

Graph::Graph(int vertices, const std::vector<Edge>& edges)
    : storage_(new Storage{rows_of(vertices, edges),
                           edges.empty() ? 0 : std::ranges::min(edges, {}, &Edge::link).link}) {}
Graph::Graph(Graph&&) noexcept = default;
Graph::~Graph() = default;

int Graph::vertices() const {
  return static_cast<int>(num_vertices(storage_->rows));
}

LinkId Graph::first_link() const {
  return storage_->first_link;
}

std::span<const Graph::Arc> Graph::arcs(int from) const {
  const Rows& rows = storage_->rows;
  const auto vertex = static_cast<unsigned>(from);
  const size_t degree = out_degree(vertex, rows);
  // A vertex's row keeps the properties of its arcs side by side.
  return {degree == 0 ? nullptr : &rows[*out_edges(vertex, rows).first], degree};
}

std::vector<int> Graph::distances_from(std::span<const int> sources) const {
  std::vector<int> distances(vertices(), unreachable);
  for (const int source : sources) {
    distances[source] = 0;
  }
  std::vector<boost::default_color_type> colors(vertices(), boost::white_color);
  search(storage_->rows, sources, colors, boost::record_distances(distances.data(), boost::on_tree_edge()));
  return distances;
}

std::vector<int> Graph::components() const {
  std::vector<int> components(vertices());
  std::vector<boost::default_color_type> colors(vertices(), boost::white_color);
  for (int vertex = 0; vertex < vertices(); ++vertex) {
    if (colors[vertex] == boost::white_color) {
      search(storage_->rows, {&vertex, 1}, colors,
             boost::put_property(components.data(), vertex, boost::on_discover_vertex()));
    }
  }
  return components;
}

}  // namespace lockstep::topology
