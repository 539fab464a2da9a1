// Non-minimal routing on a dragonfly. The cables between two groups are few, so traffic may also go round
// through a third group, at the price of two global hops (Valiant, 1982; Kim et al., ISCA 2008).
#pragma once

#include <map>
#include <vector>

#include "topology/routing/link_table.hpp"

namespace lockstep::topology {

class Detours {
 public:
  /// Registers a global link, and the one after it that runs the other way.
  void add(int group, int other_group, LinkId link, double width);

  /// Spreads what each global link of `loads` carries over that link and every detour, by their widths.
  /// Returns whether any traffic now makes a detour.
  bool spread(std::vector<LinkLoad>& loads);

  /// The same for only so much of the traffic as leaves the busiest global link the least to do. Traffic that
  /// is already even stays where it is, as it does under UGAL.
  bool balance(std::vector<LinkLoad>& loads);

 private:
  struct Hop {
    LinkId link = 0;
    double width = 0;
  };
  struct Ends {
    int from = 0;
    int to = 0;
    double width = 0;
  };

  /// By group, and then by the group at the other end.
  std::map<int, std::map<int, Hop>> hops_;
  std::map<LinkId, Ends> ends_;
  LoadSum sum_;
};

}  // namespace lockstep::topology
