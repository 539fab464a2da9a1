#include "topology/network/cable_finder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "common/errors.hpp"
#include "common/text.hpp"
#include "topology/network/hostlist.hpp"

namespace lockstep::topology {
namespace {

struct LinkName {
  std::string_view one_end;
  std::string_view other_end;
  std::optional<double> number;
};

LinkName parse_link_name(std::string_view name) {
  const size_t arrow = name.find("->");
  if (arrow == std::string_view::npos) {
    throw InputError(fmt::format("{} is not a link; name both ends, as in \"leaf0 -> spine1\"", quote(name)));
  }
  LinkName parsed{trim(name.substr(0, arrow)), trim(name.substr(arrow + 2))};
  if (parsed.one_end.ends_with('<')) {
    parsed.one_end = trim(parsed.one_end.substr(0, parsed.one_end.size() - 1));
  }
  if (const size_t hash = parsed.other_end.rfind('#'); hash != std::string_view::npos) {
    parsed.number = parse_number(parsed.other_end.substr(hash + 1));
    if (parsed.number) {
      parsed.other_end = trim(parsed.other_end.substr(0, hash));
    }
  }
  return parsed;
}

/// Results name links such as "site0 -> site1", but a site is not a device.
void refuse_site(std::string_view name, const Network& network) {
  for (int site = 0; site < network.sites() && network.sites() > 1; ++site) {
    if (lower_case(trim(name)) == fmt::format("site{}", site)) {
      throw InputError(fmt::format(
          "{} is a site, and only the switches and links inside a site can be named here; to slow a link "
          "between sites, give it a lower bandwidth under cluster.sites.links",
          quote(trim(name))));
    }
  }
}

}  // namespace

CableFinder::CableFinder(const Network& network) : network_(network) {
  device_by_name_.reserve(network.devices());
  for (DeviceId device = 0; device < network.devices(); ++device) {
    device_by_name_.emplace(lower_case(network.device_name(device)), device);
  }
}

std::vector<bool> CableFinder::devices_named(std::string_view name) const {
  const bool is_one_name = device_by_name_.contains(lower_case(name));
  std::vector<bool> named(network_.devices());
  for (const std::string& each : is_one_name ? std::vector{std::string(name)} : expand_hostlist(name)) {
    const auto found = device_by_name_.find(lower_case(each));
    if (found == device_by_name_.end()) {
      refuse_device(each);
    }
    named[found->second] = true;
  }
  return named;
}

void CableFinder::refuse_device(const std::string& name) const {
  refuse_site(name, network_);
  const bool in_a_node = name.find('/') != std::string::npos;
  std::vector<std::string> alike;
  for (DeviceId device = 0; device < network_.devices(); ++device) {
    const DeviceKind kind = network_.kind_of(device);
    if (in_a_node == (kind == DeviceKind::Gpu || kind == DeviceKind::Nic)) {
      alike.push_back(network_.device_name(device));
    }
  }
  throw InputError(fmt::format("the network has no {}; {}", quote(name),
                               alike.empty() ? "it has no switches" : suggest(name, alike)));
}

std::vector<CableId> CableFinder::link(std::string_view name) const {
  refuse_site(name, network_);
  const LinkName parsed = parse_link_name(name);
  const std::vector<bool> one = devices_named(parsed.one_end);
  const std::vector<bool> other = devices_named(parsed.other_end);
  std::vector<CableId> found;
  std::vector<std::string> nearby;
  for (CableId id = 0; id < static_cast<CableId>(network_.cables().size()); ++id) {
    const Cable& cable = network_.cables()[id];
    const bool joins = (one[cable.a] && other[cable.b]) || (one[cable.b] && other[cable.a]);
    if (joins && (!parsed.number || network_.parallel_number(id).value_or(1) == *parsed.number)) {
      found.push_back(id);
    } else if (found.empty() && (one[cable.a] || one[cable.b])) {
      nearby.push_back(network_.cable_name(id, !one[cable.a]));
    }
  }
  if (found.empty()) {
    throw InputError(fmt::format("the network has no link {}; {}", quote(name),
                                 nearby.empty() ? "its first end has no cables" : suggest(name, nearby)));
  }
  return found;
}

std::vector<CableId> CableFinder::of_switch(std::string_view name) const {
  const std::vector<bool> named = devices_named(trim(name));
  for (DeviceId device = 0; device < network_.devices(); ++device) {
    const DeviceKind kind = network_.kind_of(device);
    if (named[device] && (kind == DeviceKind::Gpu || kind == DeviceKind::Nic)) {
      throw InputError(fmt::format("{} is not a switch; name its link under dead_links or slow_links",
                                   quote(network_.device_name(device))));
    }
  }
  if (std::find(named.begin(), named.end(), true) == named.end()) {
    throw InputError("the name is empty; give a switch's, such as \"spine0\"");
  }
  std::vector<CableId> found;
  for (CableId id = 0; id < static_cast<CableId>(network_.cables().size()); ++id) {
    if (named[network_.cables()[id].a] || named[network_.cables()[id].b]) {
      found.push_back(id);
    }
  }
  return found;
}

}  // namespace lockstep::topology
