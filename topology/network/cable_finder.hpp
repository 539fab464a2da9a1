// Finds the cables that a user means by the name of a link or a switch.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "topology/network/network.hpp"

namespace lockstep::topology {

/// Names match in any letter case, and a hostlist such as "spine[0-3]" may stand for a device. The functions
/// throw an InputError, without a place, that offers the nearest name.
class CableFinder {
 public:
  /// The network must outlive this.
  explicit CableFinder(const Network& network);

  /// "leaf3 -> spine17" is every cable between the two, and "leaf3 -> spine17 #2" the second of them. The
  /// ends may come in either order.
  std::vector<CableId> link(std::string_view name) const;

  /// Every cable of a switch, or of a scale-up switch.
  std::vector<CableId> of_switch(std::string_view name) const;

 private:
  /// For each device, whether `name` stands for it.
  std::vector<bool> devices_named(std::string_view name) const;
  [[noreturn]] void refuse_device(const std::string& name) const;

  const Network& network_;
  std::unordered_map<std::string, DeviceId> device_by_name_;
};

}  // namespace lockstep::topology
