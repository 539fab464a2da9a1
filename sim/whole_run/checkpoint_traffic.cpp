#include "sim/whole_run/checkpoint_traffic.hpp"

#include <algorithm>
#include <map>

#include "sim/flows/flows.hpp"

namespace lockstep::sim {

Seconds transfer_time(const std::vector<Bytes>& bytes_of_node, ByteRate node_link,
                      std::optional<ByteRate> store) {
  // Nodes with equal bytes behave alike: one flow stands for them, and counts that many times at the store.
  std::map<double, double> nodes_with;
  for (const Bytes bytes : bytes_of_node) {
    if (bytes > Bytes{}) {
      ++nodes_with[bytes.value];
    }
  }

  std::vector<std::vector<Flows::Use>> routes;
  routes.reserve(nodes_with.size());
  Flows flows;
  const int store_link = store ? flows.add_link(*store) : 0;
  Seconds end;
  for (const auto& [bytes, nodes] : nodes_with) {
    std::vector<Flows::Use>& route = routes.emplace_back();
    route.push_back({flows.add_link(node_link), 1});
    if (store) {
      route.push_back({store_link, nodes});
    }
    flows.start({route, {}}, Bytes{bytes}, node_link, [&] { end = std::max(end, flows.now()); });
  }
  flows.run();
  return end;
}

}  // namespace lockstep::sim
