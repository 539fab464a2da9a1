#include "topology/imports/slurm_conf.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "common/text.hpp"
#include "topology/imports/survey.hpp"
#include "topology/network/hostlist.hpp"

namespace lockstep::topology {
namespace {

/// Level appears only in what `scontrol show topology` prints.
const std::vector<std::string> known_keys = {"SwitchName", "Switches",   "Nodes", "LinkSpeed",
                                             "BlockName",  "BlockSizes", "Level"};

/// By their keys as `known_keys` spells them.
using Settings = std::map<std::string, std::string>;

std::string known_key(std::string_view key) {
  for (const std::string& known : known_keys) {
    if (same_name(key, known)) {
      return known;
    }
  }
  if (same_name(key, "RingName")) {
    throw InputError("rings say nothing about switches; use the tree or block form, or a JSON graph");
  }
  throw InputError(fmt::format("{} is not a key of topology.conf; {}", quote(key), suggest(key, known_keys)));
}

/// Takes a value, bare or in quotes, off the front of `rest`.
std::string take_value(std::string_view& rest) {
  const bool quoted = rest.starts_with('"');
  const size_t end = quoted ? rest.find('"', 1) : std::min(rest.find_first_of(" \t"), rest.size());
  if (end == std::string_view::npos) {
    throw InputError("a quotation mark is never closed; add its partner");
  }
  const std::string value(quoted ? rest.substr(1, end - 1) : rest.substr(0, end));
  rest = trim(rest.substr(quoted ? end + 1 : end));
  return value;
}

Settings parse_settings(std::string_view line) {
  Settings settings;
  if (lower_case(line).starts_with("include")) {
    throw InputError("Include is not followed; paste the other file's lines here");
  }
  for (std::string_view rest = line; !rest.empty();) {
    const size_t equals = rest.find('=');
    if (equals == std::string_view::npos) {
      throw InputError(
          fmt::format("expected Key=Value, without spaces in the value, but found {}", quote(rest)));
    }
    const std::string key = known_key(trim(rest.substr(0, equals)));
    rest = trim(rest.substr(equals + 1));
    if (!settings.emplace(key, take_value(rest)).second) {
      throw InputError(fmt::format("{} is given twice; give it once on a line", key));
    }
  }
  return settings;
}

/// Returns the base blocks in a block of each larger size.
std::vector<double> parse_block_sizes(const std::string& list) {
  std::vector<double> sizes;
  for (const std::string& item : split(list, ',')) {
    const double size = parse_number(item).value_or(0);
    const double doublings = sizes.empty() ? 1 : std::log2(size / sizes.back());
    if (size < 1 || size != std::floor(size) || doublings < 1 || doublings != std::floor(doublings)) {
      throw InputError(
          fmt::format("BlockSizes has {}; each size must be a whole number, and the one before times "
                      "a power of two",
                      quote(item)));
    }
    sizes.push_back(size);
  }
  std::vector<double> base_blocks;
  for (size_t level = 1; level < sizes.size(); ++level) {
    base_blocks.push_back(sizes[level] / sizes.front());
  }
  return base_blocks;
}

class Parser {
 public:
  void add_line(std::string_view text, size_t line) {
    Settings settings = parse_settings(text);
    if (auto sizes = settings.extract("BlockSizes")) {
      if (larger_blocks_) {
        throw InputError("BlockSizes is given twice; keep one");
      }
      larger_blocks_ = parse_block_sizes(sizes.mapped());
    }
    if (!settings.empty()) {
      add_switch(settings, line);
    }
  }

  SlurmConf finish() {
    if (conf_.has_blocks) {
      add_larger_blocks();
    }
    return conf_;
  }

 private:
  void add_switch(Settings& settings, size_t line) {
    const bool is_block = settings.contains("BlockName");
    if (is_block == settings.contains("SwitchName")) {
      throw InputError("a line needs one of SwitchName and BlockName");
    }
    if (!conf_.switches.empty() && is_block != conf_.has_blocks) {
      throw InputError("it mixes switches and blocks; keep the lines of the plugin that Slurm uses");
    }
    conf_.has_blocks = is_block;
    conf_.has_link_speeds |= settings.contains("LinkSpeed");
    SlurmSwitch added{line, settings[is_block ? "BlockName" : "SwitchName"], settings["Nodes"],
                      settings["Switches"]};
    if (settings.contains("Level") && !added.switches.empty()) {
      added.nodes.clear();  // scontrol repeats all the nodes below.
    }
    if (is_block ? !added.switches.empty() : added.nodes.empty() == added.switches.empty()) {
      throw InputError(fmt::format("{} must list {}", quote(added.name),
                                   is_block ? "Nodes, not Switches" : "either Nodes or Switches"));
    }
    conf_.switches.push_back(added);
  }

  void add_larger_blocks() {
    std::vector<double> sizes = larger_blocks_.value_or(std::vector<double>{});
    sizes.push_back(HUGE_VAL);
    size_t first = 0;
    double size_below = 1;
    for (size_t level = 1; conf_.switches.size() - first > 1; ++level) {
      const size_t end = conf_.switches.size();
      const auto fan_in =
          static_cast<size_t>(std::min(sizes[level - 1] / size_below, static_cast<double>(end - first)));
      for (size_t number = 0; first < end; ++number) {
        SlurmSwitch joining{conf_.switches[first].line, fmt::format("level{}_blocks{}", level, number)};
        std::vector<std::string> children;
        for (; first < end && children.size() < fan_in; ++first) {
          children.push_back(conf_.switches[first].name);
        }
        joining.switches = compress_hostlist(children);
        conf_.switches.push_back(joining);
      }
      size_below = sizes[level - 1];
    }
  }

  SlurmConf conf_;
  std::optional<std::vector<double>> larger_blocks_;
};

}  // namespace

SlurmConf parse_slurm_conf(std::string_view text, const std::string& source) {
  Parser parser;
  const std::vector<std::string> lines = split(text, '\n');
  for (size_t index = 0; index < lines.size(); ++index) {
    const size_t line = index + 1;
    const auto content = [&] { return std::string_view(lines[index]).substr(0, lines[index].find('#')); };
    std::string whole(content());
    while (trim(whole).ends_with('\\') && index + 1 < lines.size()) {
      whole.erase(whole.rfind('\\'));
      ++index;
      whole += content();
    }
    at_place(line_of(source, line), [&] { parser.add_line(trim(whole), line); });
  }
  return parser.finish();
}

}  // namespace lockstep::topology
