// A fabric from ibnetdiscover's output. It lists every cable, but knows adapters rather than hosts, so hosts
// are pieced together from the adapters' descriptions ("host1 mlx5_0").
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "common/text.hpp"
#include "topology/imports/ib_records.hpp"
#include "topology/imports/survey.hpp"
#include "topology/network/hostlist.hpp"

namespace lockstep::topology {
namespace {

struct NaturalOrder {
  bool operator()(const std::string& one, const std::string& other) const { return natural_less(one, other); }
};

template <class T>
using ByName = std::map<std::string, T, NaturalOrder>;

/// For each host, the ports of its adapters, by the adapters' names.
using Hosts = ByName<std::multimap<std::string, const IbPort*, NaturalOrder>>;

/// A managed switch describes itself as "MF0;name:model".
std::string switch_name(const IbDevice& device) {
  std::string name = device.description.substr(device.description.find(';') + 1);
  name = trim(name.substr(0, name.find(':')));
  std::replace_if(
      name.begin(), name.end(),
      [](char letter) { return std::string_view(" \t,[]>").find(letter) != std::string_view::npos; }, '_');
  return name;
}

/// Returns the switches' numbers by their ids. One whose description is not its own goes by its id.
std::map<std::string, int> add_switches(const IbDevices& devices, const std::string& source, Survey& survey) {
  std::map<std::string, int> uses = {{"", 1}};
  for (const auto& [id, device] : devices) {
    uses[lower_case(switch_name(device))] += device.kind == IbDevice::Kind::Switch ? 1 : 0;
  }
  std::multimap<std::string, std::string, NaturalOrder> ids;
  for (const auto& [id, device] : devices) {
    if (device.kind == IbDevice::Kind::Switch) {
      ids.emplace(uses[lower_case(switch_name(device))] == 1 ? switch_name(device) : id, id);
    }
  }
  std::map<std::string, int> numbers;
  for (const auto& entry : ids) {
    at_place(line_of(source, devices.at(entry.second).line),
             [&] { numbers[entry.second] = survey.add_switch(entry.first); });
  }
  return numbers;
}

/// Until a host sets it, an adapter's description is its maker's, or begins "localhost".
bool names_a_host(const std::string& description) {
  const std::string text = lower_case(description);
  return !text.empty() && !text.starts_with("localhost") && text.find("technologies") == std::string::npos &&
         text.find("connectx") == std::string::npos;
}

Hosts gather_hosts(const IbDevices& devices, Warnings& notes) {
  Hosts hosts;
  int nameless = 0;
  int routers = 0;
  for (const auto& [id, device] : devices) {
    const std::string description(trim(device.description));
    routers += device.kind == IbDevice::Kind::Router ? 1 : 0;
    // A switch lists its own SHARP engine as an adapter.
    if (device.kind != IbDevice::Kind::Adapter || lower_case(description).ends_with("aggregation node")) {
      continue;
    }
    if (!names_a_host(description)) {
      ++nameless;
      continue;
    }
    for (const IbPort& port : device.ports) {
      if (devices.at(port.peer).kind == IbDevice::Kind::Switch) {
        hosts[description.substr(0, description.find_first_of(" \t"))].emplace(description, &port);
      }
    }
  }
  if (nameless > 0) {
    notes.push_back(fmt::format("{} adapters do not name their host, and are left out", nameless));
  }
  if (routers > 0) {
    notes.push_back(fmt::format("{} routers to other subnets are left out", routers));
  }
  return hosts;
}

/// Management and storage servers share the fabric, but have far fewer adapters than the GPU nodes.
void drop_service_hosts(Hosts& hosts, Warnings& notes) {
  std::map<size_t, size_t> ports_by_host_size;
  size_t usual = 0;
  for (const auto& [name, ports] : hosts) {
    ports_by_host_size[ports.size()] += ports.size();
    usual = ports_by_host_size[ports.size()] > ports_by_host_size[usual] ? ports.size() : usual;
  }
  std::vector<std::string> dropped;
  for (const auto& [name, ports] : hosts) {
    if (2 * ports.size() <= usual) {
      dropped.push_back(name);
    }
  }
  for (const std::string& name : dropped) {
    hosts.erase(name);
  }
  if (!dropped.empty()) {
    notes.push_back(
        fmt::format("{} hosts with at most half the usual {} adapters are taken to have no GPUs, and "
                    "are left out: {}",
                    dropped.size(), usual, quote(compress_hostlist(dropped))));
  }
}

}  // namespace

void read_ibnetdiscover(std::string_view text, const std::string& source, Survey& survey) {
  const IbDevices devices = parse_ib_records(text, source);
  const std::map<std::string, int> switches = add_switches(devices, source, survey);
  for (const auto& [id, number] : switches) {
    for (const IbPort& port : devices.at(id).ports) {
      if (id < port.peer && switches.contains(port.peer)) {
        survey.add_cables(number, switches.at(port.peer), port.rate);
      }
    }
  }
  Hosts hosts = gather_hosts(devices, survey.notes());
  drop_service_hosts(hosts, survey.notes());
  if (hosts.empty()) {
    throw InputError(
        fmt::format("{}: no adapter names its host; set the descriptions to \"HOST DEVICE\" (as "
                    "rdma-ndd does), or run ibnetdiscover with --node-name-map",
                    source));
  }
  for (const auto& host : hosts) {
    at_place(line_of(source, host.second.begin()->second->line), [&] {
      const int node = survey.add_node(host.first);
      for (const auto& [adapter, port] : host.second) {
        survey.add_nics(node, switches.at(port->peer), port->rate);
      }
    });
  }
  survey.note_that_cables_are_listed();
}

}  // namespace lockstep::topology
