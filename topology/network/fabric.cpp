#include "topology/network/fabric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/text.hpp"

namespace lockstep::topology {
namespace {

/// Two million GPUs in four tiers need six million.
constexpr size_t most_cables = 1 << 24;

}  // namespace

int Fabric::most_nics() const {
  int most = 0;
  for (int node = 0; node < nodes(); ++node) {
    most = std::max(most, first_nic[node + 1] - first_nic[node]);
  }
  return most / planes;
}

DeviceId Fabric::add_switches(int level, int count) {
  const auto first = static_cast<DeviceId>(switches.size());
  switches_at_level_.resize(std::max<size_t>(switches_at_level_.size(), level + 1));
  for (int added = 0; added < count; ++added) {
    switches.push_back({level, switches_at_level_[level]++});
  }
  return first;
}

void Fabric::connect(DeviceId a, DeviceId b, ByteRate rate, int count) {
  check_cable_count(cables.size() + count);
  for (int added = 0; added < count; ++added) {
    Cable& cable = cables.emplace_back();
    cable.a = std::min(a, b);
    cable.b = std::max(a, b);
    cable.rate = rate;
  }
}

void check_cable_count(size_t cables) {
  if (cables > most_cables) {
    throw InputError(
        fmt::format("the fabric needs more than the limit of {} cables; use fewer NICs, or switches "
                    "with more ports",
                    with_commas(most_cables)));
  }
}

std::string level_name(int level) {
  constexpr std::array usual = {"leaf", "spine", "core", "supercore"};
  return level < static_cast<int>(usual.size()) ? usual[level] : fmt::format("level{}_", level + 1);
}

}  // namespace lockstep::topology
