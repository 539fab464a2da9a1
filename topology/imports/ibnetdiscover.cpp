// A fabric from the output of ibnetdiscover or iblinkinfo. They list every cable, but know adapters rather
// than hosts, so hosts are pieced together from the adapters' descriptions ("host1 mlx5_0").
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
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

/// An adapter that is slower than its host's best on most hosts was installed so, for storage, and jobs leave
/// it out. One that is so on a few hosts has a faulty cable.
void drop_storage_adapters(Hosts& hosts, Warnings& notes) {
  const auto name_of = [](const std::string& description) {
    return std::string(
        trim(description.substr(std::min(description.find_first_of(" \t"), description.size()))));
  };
  const auto is_slower = [](const IbPort* port, const auto& adapters) {
    return std::ranges::any_of(
        adapters, [&](const auto& other) { return port->rate && other.second->rate > port->rate; });
  };
  // By the adapter's name: the hosts on which it is slower, less those on which it is not.
  ByName<int> votes;
  for (const auto& [host, adapters] : hosts) {
    for (const auto& [description, port] : adapters) {
      votes[name_of(description)] += adapters.size() == 1 ? 0 : is_slower(port, adapters) ? 1 : -1;
    }
  }
  std::set<std::string, NaturalOrder> dropped;
  for (auto& host : hosts) {
    const auto all = host.second;
    std::erase_if(host.second, [&](const auto& adapter) {
      const bool is_storage = votes[name_of(adapter.first)] > 0 && is_slower(adapter.second, all);
      if (is_storage) {
        dropped.insert(name_of(adapter.first));
      }
      return is_storage;
    });
  }
  if (!dropped.empty()) {
    notes.push_back(
        fmt::format("the adapters {} are slower than the others on most hosts, so they are taken to be for "
                    "storage, and are left out as NCCL_IB_HCA would",
                    quote(join({dropped.begin(), dropped.end()}))));
  }
}

/// CPU, management and storage servers share the fabric, however many they are, but have far fewer adapters
/// than the GPU nodes. One host with more than all others is no sign of a kind, unless it has one for each
/// GPU.
void drop_service_hosts(Hosts& hosts, size_t gpus, Warnings& notes) {
  std::map<size_t, int> hosts_of_size;
  for (const auto& [name, ports] : hosts) {
    ++hosts_of_size[std::min(ports.size(), gpus)];
  }
  size_t usual = 0;
  for (const auto& [size, count] : hosts_of_size) {
    usual = count > 1 || size == gpus || hosts_of_size.size() == hosts.size() ? size : usual;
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
    notes.push_back(fmt::format(
        "a host with at most half the usual {1} adapters is taken to have no GPUs, which leaves out {0}: {2}",
        counted(dropped.size(), "host", "hosts"), usual, quote(compress_hostlist(dropped))));
  }
}

/// A cable's neighbours are those of its switch that lead the same way: to GPU nodes, or to other switches.
void note_slow_cables(const IbDevices& devices, const Hosts& hosts, Warnings& notes) {
  struct Ends {
    std::string names;
    ByteRate rate;
  };
  std::map<std::pair<std::string, bool>, std::vector<Ends>> bundles;
  const auto add = [&](const std::string& name, const IbPort& port, bool from_host) {
    if (port.rate) {
      const std::string far = fmt::format("{} port {}", switch_name(devices.at(port.peer)), port.peer_port);
      bundles[{port.peer, from_host}].push_back(
          {from_host || name < far ? name + " to " + far : far + " to " + name, *port.rate});
    }
  };
  for (const auto& [host, adapters] : hosts) {
    std::ranges::for_each(adapters, [&](const auto& adapter) { add(adapter.first, *adapter.second, true); });
  }
  for (const auto& [id, device] : devices) {
    for (const IbPort& port : device.ports) {
      if (device.kind == IbDevice::Kind::Switch && devices.at(port.peer).kind == IbDevice::Kind::Switch) {
        add(fmt::format("{} port {}", switch_name(device), port.number), port, false);
      }
    }
  }
  ByName<std::string> slow;
  for (auto& [key, cables] : bundles) {
    std::ranges::sort(cables, {}, &Ends::rate);
    const ByteRate usual = cables[cables.size() / 2].rate;
    for (auto cable = cables.begin(); cable->rate < usual; ++cable) {
      slow[cable->names] = fmt::format("{} ({:g} of {:g} Gb/s)", quote(cable->names),
                                       cable->rate / gigabit_per_second, usual / gigabit_per_second);
    }
  }
  constexpr size_t most_named = 20;
  std::vector<std::string> named;
  for (auto each = slow.begin(); each != slow.end() && named.size() < most_named; ++each) {
    named.push_back(each->second);
  }
  if (!slow.empty()) {
    notes.push_back(fmt::format("{} below the neighbours' rate, and may be faulty: {}{}",
                                counted(slow.size(), "cable runs", "cables run"), join(named),
                                slow.size() > most_named ? ", and more" : ""));
  }
}

void survey_devices(const IbDevices& devices, std::string_view text, const std::string& source,
                    Survey& survey) {
  if (const auto warnings = std::ranges::count_if(split(text, '\n'), is_ib_warning); warnings > 0) {
    survey.notes().push_back(fmt::format(
        "{} lines are the tool's own warnings, so devices that did not answer it may be missing", warnings));
  }
  const std::map<std::string, int> switches = add_switches(devices, source, survey);
  for (const auto& [id, number] : switches) {
    for (const IbPort& port : devices.at(id).ports) {
      if (id < port.peer && switches.contains(port.peer)) {
        survey.add_cables(number, switches.at(port.peer), port.rate);
      }
    }
  }
  if (switches.size() > 1 && !survey.has_switch_cables()) {
    survey.notes().emplace_back(
        "no cable joins any two of its switches; unless the fabric is rail-only, the file is cut short");
  }
  Hosts hosts = gather_hosts(devices, survey.notes());
  drop_storage_adapters(hosts, survey.notes());
  drop_service_hosts(hosts, survey.nodes().gpus, survey.notes());
  note_slow_cables(devices, hosts, survey.notes());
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

}  // namespace

void read_ibnetdiscover(std::string_view text, const std::string& source, Survey& survey) {
  survey_devices(parse_ib_records(text, source), text, source, survey);
}

void read_ib_ports(std::string_view text, const std::string& source, Survey& survey) {
  survey_devices(parse_ib_ports(text, source), text, source, survey);
}

}  // namespace lockstep::topology
