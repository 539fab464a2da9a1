#include "topology/imports/ib_records.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "common/text.hpp"
#include "topology/imports/survey.hpp"

namespace lockstep::topology {
namespace {

constexpr int highest_port = 255;

/// Data rates of one lane in Gb/s, after the line code.
const std::map<std::string, double> lane_rates = {
    {"sdr", 2},  {"ddr", 4},  {"qdr", 8},   {"fdr10", 10}, {"fdr", 14.0625 * 64 / 66},
    {"edr", 25}, {"hdr", 50}, {"ndr", 100}, {"xdr", 200},
};

/// Takes the next quoted text off `rest`, with all that stands before it.
std::optional<std::string> take_quoted(std::string_view& rest) {
  const size_t open = rest.find('"');
  const size_t close = open == std::string_view::npos ? open : rest.find('"', open + 1);
  if (close == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string text(rest.substr(open + 1, close - open - 1));
  rest.remove_prefix(close + 1);
  return text;
}

/// The 7 of "[7]...".
std::optional<int> leading_port(std::string_view text) {
  int port = 0;
  if (!text.starts_with('[')) {
    return std::nullopt;
  }
  const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), port);
  const bool closed = error == std::errc() && text.substr(end - text.data()).starts_with(']');
  return closed && port >= 0 && port <= highest_port ? std::optional(port) : std::nullopt;
}

/// From a word such as "4xNDR" after the line's last quoted text.
std::optional<ByteRate> rate_in(std::string_view line) {
  std::istringstream words(lower_case(line.substr(line.rfind('"') + 1)));
  for (std::string word; words >> word;) {
    const size_t times = word.find('x');
    const double lanes = times == std::string::npos ? 0 : parse_number(word.substr(0, times)).value_or(0);
    if (lanes < 1 || lanes > 12) {
      continue;
    }
    return ib_rate(lanes, word.substr(times + 1));
  }
  return std::nullopt;
}

void add_port(IbDevice& device, std::string_view text, size_t line) {
  std::string_view rest = text.substr(0, text.find('#'));
  const std::optional<int> number = leading_port(rest);
  const std::optional<std::string> peer = take_quoted(rest);
  const std::optional<int> peer_port = leading_port(rest);
  if (!number || !peer || !peer_port) {
    throw InputError(
        fmt::format("expected a port and its peer, as in [1] \"S-0a\"[7], but found {}", quote(text)));
  }
  const auto has_number = [&](const IbPort& port) { return port.number == *number; };
  if (std::any_of(device.ports.begin(), device.ports.end(), has_number)) {
    throw InputError(fmt::format("port {} is listed twice; remove one line", *number));
  }
  device.ports.push_back({line, *number, *peer, *peer_port, rate_in(text)});
}

IbDevice& add_device(IbDevices& devices, IbDevice::Kind kind, std::string_view text, size_t line) {
  std::string_view rest = text;
  const std::optional<std::string> id = take_quoted(rest);
  if (!id) {
    throw InputError(fmt::format("expected the device's id in quotes, but found {}", quote(text)));
  }
  const auto [entry, is_new] = devices.try_emplace(*id, IbDevice{kind, line, take_quoted(rest).value_or("")});
  if (!is_new) {
    throw InputError(
        fmt::format("{} already has a record, at line {}; keep one", quote(*id), entry->second.line));
  }
  return entry->second;
}

/// `device` is the one whose record is being read.
void add_line(IbDevices& devices, IbDevice*& device, std::string_view text, size_t line) {
  static const std::map<std::string, IbDevice::Kind> kinds = {
      {"switch", IbDevice::Kind::Switch}, {"ca", IbDevice::Kind::Adapter}, {"rt", IbDevice::Kind::Router}};
  const std::string word = lower_case(text.substr(0, text.find_first_of(" \t")));
  const bool is_heading =
      word == "chassis" || word == "non-chassis" || word == "hostname:" || is_ib_warning(text);
  if (const auto kind = kinds.find(word); kind != kinds.end()) {
    device = &add_device(devices, kind->second, text, line);
  } else if (word.starts_with('[') && device != nullptr) {
    add_port(*device, text, line);
  } else if (!word.empty() && !word.starts_with('#') && word.find('=') == std::string::npos && !is_heading) {
    throw InputError(
        fmt::format("expected a Switch or Ca record and its ports, but found {}; give the output "
                    "of ibnetdiscover as it printed it",
                    quote(text)));
  }
}

void check_peer(const IbDevices& devices, const std::string& id, const IbPort& port) {
  const auto peer = devices.find(port.peer);
  if (peer == devices.end()) {
    throw InputError(fmt::format("{} has no record; the file may be cut short", quote(port.peer)));
  }
  const auto points_back = [&](const IbPort& other) {
    return other.number == port.peer_port && other.peer == id && other.peer_port == port.number;
  };
  if (std::none_of(peer->second.ports.begin(), peer->second.ports.end(), points_back)) {
    throw InputError(
        fmt::format("the record of {}, at line {}, lacks the other end of this cable; list a cable "
                    "at both ends or at neither",
                    quote(port.peer), peer->second.line));
  }
}

}  // namespace

bool is_ib_warning(std::string_view line) {
  const std::string_view word = line.substr(0, line.find(' '));
  // The library's own start with a place in its source, such as "src/query_smp.c:195;".
  return word == "ibwarn:" || word == "ibpanic:" || line.find("iberror:") != std::string_view::npos ||
         (word.find(".c:") != std::string_view::npos && word.ends_with(';'));
}

std::optional<ByteRate> ib_rate(double lanes, const std::string& speed) {
  const auto lane = lane_rates.find(lower_case(speed));
  if (lane == lane_rates.end() && speed != "???") {
    throw InputError(fmt::format("{} is not a known link speed; expected one such as 4xHDR or 4xNDR",
                                 quote(fmt::format("{}x{}", lanes, speed))));
  }
  return lane == lane_rates.end() ? std::nullopt : std::optional(lanes * lane->second * gigabit_per_second);
}

IbDevices parse_ib_records(std::string_view text, const std::string& source) {
  IbDevices devices;
  IbDevice* device = nullptr;
  size_t line = 0;
  for (const std::string& raw : split(text, '\n')) {
    at_place(line_of(source, ++line), [&] { add_line(devices, device, trim(raw), line); });
  }
  for (const auto& entry : devices) {
    for (const IbPort& port : entry.second.ports) {
      at_place(line_of(source, port.line), [&] { check_peer(devices, entry.first, port); });
    }
  }
  return devices;
}

}  // namespace lockstep::topology
