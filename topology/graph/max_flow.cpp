#include "topology/graph/max_flow.hpp"

// GCC takes the empty optional in Boost's edge iterator for an uninitialised value.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/boykov_kolmogorov_max_flow.hpp>

namespace lockstep::topology {
namespace {

using Traits = boost::adjacency_list_traits<boost::vecS, boost::vecS, boost::directedS>;

struct Arc {
  double capacity = 0;
  double residual = 0;
  Traits::edge_descriptor reverse;
};

using FlowGraph = boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Arc>;

}  // namespace

double max_flow(int vertices, const std::vector<Pipe>& pipes, int source, int sink) {
  FlowGraph graph(vertices);
  for (const Pipe& pipe : pipes) {
    const auto forward = add_edge(pipe.a, pipe.b, {pipe.capacity}, graph).first;
    graph[forward].reverse = add_edge(pipe.b, pipe.a, {pipe.capacity, 0, forward}, graph).first;
  }
  return boost::boykov_kolmogorov_max_flow(graph, get(&Arc::capacity, graph), get(&Arc::residual, graph),
                                           get(&Arc::reverse, graph), get(boost::vertex_index, graph), source,
                                           sink);
}

}  // namespace lockstep::topology
