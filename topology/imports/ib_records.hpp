// The syntax of ibnetdiscover's output: a record for each device, with a line for each connected port.
//
//   Switch  65 "S-0a"   # "MF0;leaf1:MQM9700/U1" enhanced port 0 lid 7 lmc 0
//   [1]  "H-0b"[1](0b)  # "host1 mlx5_0" lid 9 4xNDR
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/units.hpp"

namespace lockstep::topology {

struct IbPort {
  size_t line = 0;
  int number = 0;
  /// The `id` of the device at the other end.
  std::string peer;
  int peer_port = 0;
  std::optional<ByteRate> rate;
};

struct IbDevice {
  enum class Kind { Switch, Adapter, Router };

  Kind kind = Kind::Switch;
  size_t line = 0;
  std::string description;
  std::vector<IbPort> ports;
};

/// By id, such as "S-0a".
using IbDevices = std::map<std::string, IbDevice>;

/// Every port's peer has a record that points back. Throws an InputError with `source` and the line.
IbDevices parse_ib_records(std::string_view text, const std::string& source);

/// The same from the listings that have a line for each port: `ibnetdiscover -p`, and `iblinkinfo` with or
/// without `--line`.
IbDevices parse_ib_ports(std::string_view text, const std::string& source);
bool is_ib_port_line(std::string_view line);

/// Whether it is a line of standard error, which these tools print when a device does not answer.
bool is_ib_warning(std::string_view line);

/// The data rate of a link of so many lanes at a speed such as "NDR". Nothing for "???", which stands for a
/// speed that the tool does not know.
std::optional<ByteRate> ib_rate(double lanes, const std::string& speed);

}  // namespace lockstep::topology
