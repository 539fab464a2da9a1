#include "topology/network/tiers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace lockstep::topology {
namespace {

void note_once(Warnings& notes, const std::string& note) {
  if (std::find(notes.begin(), notes.end(), note) == notes.end()) {
    notes.push_back(note);
  }
}

}  // namespace

Trunk::Trunk(double width, ByteRate port_rate)
    : cables(std::max(1, static_cast<int>(std::ceil(width - 1e-9)))), rate(port_rate * (width / cables)) {}

std::vector<double> tier_ratios(const FabricSpec& spec, int tiers, Warnings& notes) {
  std::vector<double> ratios = spec.tier_oversubscription.value_or(std::vector<double>{});
  const auto listed = static_cast<int>(ratios.size());
  if (listed > tiers) {
    note_once(notes, fmt::format("cluster.fabric.tier_oversubscription lists {} tiers, but the fabric has {} "
                                 "between switches; the rest have no effect",
                                 listed, tiers));
  }
  ratios.resize(tiers, 1);
  if (spec.oversubscription == 1) {
    return ratios;
  }
  if (tiers == 0) {
    note_once(notes,
              "cluster.fabric.oversubscription has no effect: the fabric has no cables between switches");
  } else if (listed >= tiers && ratios.back() != spec.oversubscription) {
    throw InputError(
        fmt::format("cluster.fabric.oversubscription is {}, but tier_oversubscription gives the "
                    "top tier {}; leave one of them out",
                    spec.oversubscription, ratios.back()));
  } else {
    ratios.back() = spec.oversubscription;
  }
  return ratios;
}

}  // namespace lockstep::topology
