// The listings that have a line for each port. Each cable is usually listed from both ends.
//
//   ibnetdiscover -p:   CA 9 1 0x0b 4x NDR - SW 7 3 0x0a ( 'host1 mlx5_0' - 'leaf1' )
//   iblinkinfo:         Switch: 0x0a leaf1:
//                          7 3[ ] ==( 4X 106.25 Gbps Active/ LinkUp)==> 9 1[ ] "host1 mlx5_0" ( )
//   iblinkinfo --line:  0x0a "leaf1" 7 3[ ] ==( 4X 106.25 Gbps Active/ LinkUp)==> 0x0b 9 1[ ] "host1 mlx5_0"
//   ( )
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/input/log_lines.hpp"
#include "common/text.hpp"
#include "topology/imports/ib_records.hpp"
#include "topology/imports/survey.hpp"

namespace lockstep::topology {
namespace {

constexpr std::string_view link_opens = "==(";
constexpr std::string_view link_closes = ")==>";

struct CableEnd {
  /// What tells the device from all others in this listing: its GUID, or else its LID.
  std::string key;
  int port = 0;
  std::string description;
  std::string guid;
  std::optional<IbDevice::Kind> kind;
};

/// The text between the first and the last of a quotation mark.
std::string enclosed(std::string_view text, char mark) {
  const size_t open = text.find(mark);
  return std::string(open == text.rfind(mark) ? ""
                                              : trim(text.substr(open + 1, text.rfind(mark) - open - 1)));
}

int port_number(const std::string& word) {
  const double number = parse_number(word).value_or(-1);
  if (number < 0 || number > 255 || number != std::floor(number)) {
    throw InputError(fmt::format("{} is not the number of a port", quote(word)));
  }
  return static_cast<int>(number);
}

/// From a lane's signalling rate, as in "4X 106.25 Gbps Active/ LinkUp".
std::optional<ByteRate> signalled_rate(std::string_view link) {
  const std::map<int, std::string> speeds = {{2, "sdr"},  {5, "ddr"},  {10, "qdr"},  {14, "fdr"},
                                             {25, "edr"}, {53, "hdr"}, {106, "ndr"}, {212, "xdr"}};
  const std::vector<std::string> words = words_of(link);
  const double lanes = words.empty() ? 0 : parse_number(words[0].substr(0, words[0].size() - 1)).value_or(0);
  const double gbps = words.size() < 2 ? 0 : parse_number(words[1]).value_or(0);
  const auto speed = speeds.find(static_cast<int>(std::clamp(gbps, 0.0, 1e3)));
  if (lanes < 1 || lanes > 12 || speed == speeds.end()) {
    return std::nullopt;
  }
  return ib_rate(lanes, link.find("FDR10") != std::string_view::npos ? "fdr10" : speed->second);
}

class PortListing {
 public:
  void add_line(std::string_view text, size_t line) {
    line_ = line;
    if (text.empty() || text.starts_with('#') || is_ib_warning(text)) {
      return;
    }
    if (text.find(link_opens) != std::string_view::npos) {
      add_link(text);
    } else if (text.starts_with("Switch") || text.starts_with("CA:")) {
      read_heading(text);
    } else {
      add_port_line(text);
    }
  }

  IbDevices finish(const std::string& source) {
    std::map<std::string, std::string> id_of_key;
    IbDevices devices;
    for (auto& [key, listed] : listed_) {
      // --line does not say which devices are switches. Only those have ports past the second.
      listed.device.kind =
          listed.kind.value_or(listed.has_high_port ? IbDevice::Kind::Switch : IbDevice::Kind::Adapter);
      if (!listed.kind && !listed.has_own_lines && listed.device.kind == IbDevice::Kind::Switch) {
        throw InputError(fmt::format("{}: the switch {} has no lines of its own; the file may be cut short",
                                     line_of(source, listed.device.line), quote(listed.device.description)));
      }
      id_of_key[key] = (listed.device.kind == IbDevice::Kind::Switch ? "S-" : "H-") +
                       (listed.guid.empty() ? key : listed.guid);
    }
    for (auto& [key, listed] : listed_) {
      std::ranges::for_each(listed.device.ports, [&](IbPort& port) { port.peer = id_of_key.at(port.peer); });
      if (!devices.emplace(id_of_key.at(key), listed.device).second) {
        throw InputError(fmt::format("{}: its GUID is also that of another LID; run the tool again",
                                     line_of(source, listed.device.line)));
      }
    }
    return devices;
  }

 private:
  struct Listed {
    IbDevice device;
    std::string guid;
    std::optional<IbDevice::Kind> kind;
    bool has_own_lines = false;
    bool has_high_port = false;
  };

  /// "Switch: 0x0a leaf1:" or "CA: host1 mlx5_0:"
  void read_heading(std::string_view text) {
    const bool is_switch = text.starts_with("Switch");
    std::string_view rest = trim(text.substr(std::min(text.find(' '), text.size())));
    heading_ = {.kind = is_switch ? IbDevice::Kind::Switch : IbDevice::Kind::Adapter};
    if (is_switch && rest.starts_with("0x")) {
      heading_.guid = rest.substr(2, rest.find(' ') - 2);
      rest = trim(rest.substr(2 + heading_.guid.size()));
    }
    heading_.description = rest.substr(0, rest.rfind(':'));
  }

  /// One side of iblinkinfo's arrow, which has "LID PORT[" somewhere.
  static CableEnd side_of(std::string_view text, CableEnd end) {
    std::string bare(text);
    if (const size_t open = text.find('"'); open != text.rfind('"')) {
      end.description = enclosed(text, '"');
      bare.erase(open, text.rfind('"') - open + 1);
    }
    const std::vector<std::string> words = words_of(bare.substr(0, bare.find('[')));
    if (words.size() < 2 || words[words.size() - 2] == "0") {
      throw InputError(fmt::format(
          "expected a LID above 0 and a port, but found {}; run iblinkinfo while a subnet manager is up",
          quote(trim(text))));
    }
    end.key = "lid" + words[words.size() - 2];
    end.port = port_number(words.back());
    end.guid = words.front().starts_with("0x") ? words.front().substr(2) : end.guid;
    return end;
  }

  void add_link(std::string_view text) {
    const size_t opens = text.find(link_opens);
    const size_t closes = text.find(link_closes, opens);
    if (closes == std::string_view::npos) {
      throw InputError("the line is cut short; give the whole output of iblinkinfo");
    }
    const std::string_view link = text.substr(opens + link_opens.size(), closes - opens - link_opens.size());
    const bool is_down = link.find("Down") != std::string_view::npos;
    if (is_down && heading_.kind == IbDevice::Kind::Adapter) {
      return;
    }
    const CableEnd own = side_of(text.substr(0, opens), heading_);
    note(own).has_own_lines = true;
    if (!is_down) {
      join(own, side_of(text.substr(closes + link_closes.size()), {}), signalled_rate(link));
    }
  }

  void add_port_line(std::string_view text) {
    const std::map<std::string, IbDevice::Kind> kinds = {
        {"SW", IbDevice::Kind::Switch}, {"CA", IbDevice::Kind::Adapter}, {"RT", IbDevice::Kind::Router}};
    const std::vector<std::string> words = words_of(text.substr(0, text.find('\'')));
    const std::string names = enclosed(text, '\'');
    constexpr std::string_view joint = "' - '";
    const size_t at = names.find(joint);
    const bool has_peer = words.size() == 12 && kinds.contains(words[7]) && at != std::string::npos;
    if (!(has_peer || words.size() == 6) || !kinds.contains(words[0]) ||
        !(text.ends_with(has_peer ? ')' : '\''))) {
      throw InputError(fmt::format(
          "{} is not a whole line of ibnetdiscover -p or of iblinkinfo; correct or delete it", quote(text)));
    }
    const auto end_at = [&](size_t first, const std::string& description) {
      const std::string guid = words[first + 3].substr(words[first + 3].starts_with("0x") ? 2 : 0);
      return CableEnd{guid, port_number(words[first + 2]), description, guid, kinds.at(words[first])};
    };
    const CableEnd own = end_at(0, names.substr(0, at));
    note(own);
    if (has_peer) {
      const std::optional<double> lanes = parse_number(words[4].substr(0, words[4].size() - 1));
      join(own, end_at(7, names.substr(at + joint.size())),
           lanes >= 1 && lanes <= 12 ? ib_rate(*lanes, words[5]) : std::nullopt);
    }
  }

  Listed& note(const CableEnd& end) {
    Listed& listed =
        listed_.try_emplace(end.key, Listed{{.line = line_, .description = end.description}}).first->second;
    listed.guid = end.guid.empty() ? listed.guid : end.guid;
    listed.kind = end.kind ? end.kind : listed.kind;
    listed.has_high_port = listed.has_high_port || end.port > 2;
    return listed;
  }

  void join(const CableEnd& one, const CableEnd& other, std::optional<ByteRate> rate) {
    for (const auto& [from, to] : {std::pair{&one, &other}, {&other, &one}}) {
      std::vector<IbPort>& ports = note(*from).device.ports;
      const auto known = std::ranges::find(ports, from->port, &IbPort::number);
      if (known == ports.end()) {
        ports.push_back({line_, from->port, to->key, to->port, rate});
      } else if (known->peer != to->key || known->peer_port != to->port) {
        throw InputError(fmt::format("port {} of {} has another peer at line {}; give the output of one run",
                                     from->port, quote(from->description), known->line));
      }
    }
  }

  std::map<std::string, Listed> listed_;
  /// The device whose ports iblinkinfo is listing.
  CableEnd heading_;
  size_t line_ = 0;
};

}  // namespace

bool is_ib_port_line(std::string_view line) {
  const std::vector<std::string> words = words_of(line);
  const bool has_guid = words.size() > 3 && words[3].starts_with("0x");
  return line.find(link_opens) != std::string_view::npos || line.starts_with("CA:") ||
         line.starts_with("Switch:") || line.starts_with("Switch 0x") ||
         (has_guid && (words[0] == "CA" || words[0] == "SW" || words[0] == "RT"));
}

IbDevices parse_ib_ports(std::string_view text, const std::string& source) {
  PortListing listing;
  size_t line = 0;
  for (const std::string& raw : log_lines(text)) {
    at_place(line_of(source, ++line), [&] { listing.add_line(trim(raw), line); });
  }
  return listing.finish(source);
}

}  // namespace lockstep::topology
