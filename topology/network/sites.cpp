#include "topology/network/sites.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "common/text.hpp"

namespace lockstep::topology {
namespace {

constexpr int most_sites = 64;
/// Light in fibre covers 200 km in a millisecond.
constexpr Seconds latency_per_km = 5 * microsecond;
constexpr Seconds longest_latency{10};

double kilometres_in(std::string_view distance) {
  static const std::map<std::string, double> km_in = {
      {"km", 1}, {"m", 1e-3}, {"mi", 1.609344}, {"miles", 1.609344}};
  const size_t digits = distance.find_last_of("0123456789") + 1;
  const std::optional<double> number = parse_number(trim(distance.substr(0, digits)));
  const auto unit = km_in.find(lower_case(trim(distance.substr(digits))));
  if (!number || unit == km_in.end() || !(*number >= 0) ||
      latency_per_km * *number * unit->second > longest_latency) {
    throw InputError(fmt::format(R"({} is not a distance; write one such as "1000km", "300m" or "620mi")",
                                 quote(distance)));
  }
  return *number * unit->second;
}

void describe_separation(Keys& keys, Separation& separation) {
  keys.optional("distance", separation.distance,
                "The length of the fibre, such as \"1000km\". Each kilometre adds 5 µs one way");
  keys.optional("latency", separation.latency, "The latency one way, in place of `distance`",
                between(0, longest_latency.value));
}

void check_separation(const Separation& separation, const std::string& place, Problems& problems) {
  if (separation.distance && separation.latency) {
    problems.add(place + ".latency", "distance also gives the latency; keep one, and set the other to null");
  }
  try {
    latency_of(separation);
  } catch (const InputError& error) {
    problems.add(place + ".distance", error.what());
  }
}

}  // namespace

void describe(Keys& keys, SiteLink& link) {
  keys.require("between", link.between, "The numbers of its two sites, counted from 0",
               between(0, most_sites - 1));
  keys.optional("bandwidth", link.bandwidth, "Its bandwidth, one way. By default it is that of the others",
                at_least(1));
  describe_separation(keys, link.separation);
}

void describe(Keys& keys, Sites& sites) {
  keys.require("count", sites.count,
               "The number of sites. Each has an equal share of the GPUs and a fabric of its own",
               between(1, most_sites));
  keys.require("bandwidth", sites.bandwidth, "The bandwidth between any two sites, one way", at_least(1));
  describe_separation(keys, sites.separation);
  keys.add("links", sites.links, {}, "The links whose bandwidth or length differs from that");
  keys.optional("window", sites.window,
                "The most that one GPU has in flight to another site (NCCL_BUFFSIZE times its channels). It "
                "then sends no more than this in each round trip. By default there is no such limit",
                at_least(1));
}

void check(const Sites& sites, Problems& problems) {
  check_separation(sites.separation, "cluster.sites", problems);
  std::set<std::pair<int, int>> pairs;
  for (size_t index = 0; const SiteLink& link : sites.links) {
    const std::string place = fmt::format("cluster.sites.links.{}", index++);
    const std::vector<int>& ends = link.between;
    check_separation(link.separation, place, problems);
    if (ends.size() != 2 || ends[0] == ends[1] || std::ranges::max(ends) >= sites.count) {
      problems.add(place + ".between",
                   fmt::format("list two different sites, each from 0 to {}", sites.count - 1));
    } else if (!pairs.insert(std::minmax(ends[0], ends[1])).second) {
      problems.add(place + ".between", "an earlier link joins the same sites; list each link once");
    }
  }
}

std::optional<Seconds> latency_of(const Separation& separation) {
  return separation.distance ? latency_per_km * kilometres_in(*separation.distance) : separation.latency;
}

std::vector<Cable> cables_between(const Sites& sites) {
  std::vector<Cable> cables;
  for (int a = 0; a < sites.count; ++a) {
    for (int b = a + 1; b < sites.count; ++b) {
      Cable& cable = cables.emplace_back(Cable{a, b, sites.bandwidth});
      cable.latency = latency_of(sites.separation).value_or(Seconds{});
      for (const SiteLink& link : sites.links) {
        if (std::ranges::min(link.between) == a && std::ranges::max(link.between) == b) {
          cable.rate = link.bandwidth.value_or(cable.rate);
          cable.latency = latency_of(link.separation).value_or(cable.latency);
        }
      }
    }
  }
  return cables;
}

}  // namespace lockstep::topology
