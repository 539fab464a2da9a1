#include "topology/imports/slurm_conf.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <optional>

#include "common/input/files.hpp"
#include "common/text.hpp"
#include "topology/imports/survey.hpp"
#include "topology/network/hostlist.hpp"

namespace lockstep::topology {
namespace {

/// The last four appear only in what `scontrol show topology` prints.
const std::vector<std::string> known_keys = {"SwitchName", "Switches",       "Nodes", "LinkSpeed",
                                             "BlockName",  "BlockSizes",     "Level", "BlockIndex",
                                             "BlockSize",  "AggregatedBlock"};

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

class ConfReader {
 public:
  SlurmConf read(std::string_view text, const std::string& source) {
    read_file(text, source);
    if (!printed_sizes_.empty()) {
      at_place(source, [&] { builder_.set_block_sizes(join(printed_sizes_, ",")); });
    }
    return builder_.finish();
  }

 private:
  void read_file(std::string_view text, const std::string& source) {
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
      at_place(line_of(source, line), [&] { add_line(trim(whole), source, line); });
    }
  }

  void include(std::string_view named, const std::string& source) {
    namespace fs = std::filesystem;
    const std::string path = (fs::path(source).parent_path() / take_value(named)).lexically_normal();
    std::vector<std::string>& included = builder_.conf.included_files;
    if (std::ranges::count(included, path) > 0 || std::ssize(included) == most_included) {
      throw InputError(fmt::format("{} is included twice, or after {} others; include each file once",
                                   quote(path), most_included));
    }
    if (std::error_code absent; !fs::is_regular_file(path, absent)) {
      throw InputError(fmt::format(
          "the included file {} is not there; copy it, or give the output of scontrol show topology",
          quote(path)));
    }
    included.push_back(path);
    read_file(read_text(path), path);
  }

  void add_line(std::string_view text, const std::string& source, size_t line) {
    if (const size_t gap = text.find_first_of(" \t");
        gap != std::string_view::npos && same_name(text.substr(0, gap), "include")) {
      include(trim(text.substr(gap)), source);
      return;
    }
    Settings settings = parse_settings(text);
    if (auto sizes = settings.extract("BlockSizes")) {
      builder_.set_block_sizes(sizes.mapped());
    }
    if (settings.contains("BlockSize") && std::ranges::count(printed_sizes_, settings["BlockSize"]) == 0) {
      printed_sizes_.push_back(settings["BlockSize"]);
    }
    // The larger blocks that scontrol prints follow from their sizes.
    if (settings.empty() || settings.contains("AggregatedBlock")) {
      return;
    }
    const bool is_block = settings.contains("BlockName");
    if (is_block == settings.contains("SwitchName")) {
      throw InputError("a line needs one of SwitchName and BlockName");
    }
    builder_.conf.has_link_speeds |= settings.contains("LinkSpeed") && !settings.contains("Level");
    SlurmSwitch added{line, settings[is_block ? "BlockName" : "SwitchName"], settings["Nodes"],
                      settings["Switches"], source};
    // scontrol repeats all the nodes below a switch.
    if ((settings.contains("Level") && !added.switches.empty()) || added.nodes == "(null)") {
      added.nodes.clear();
    }
    builder_.add(added, is_block);
  }

  static constexpr int most_included = 256;

  SlurmConfBuilder builder_;
  std::vector<std::string> printed_sizes_;
};

}  // namespace

void SlurmConfBuilder::add(SlurmSwitch entry, bool is_block) {
  if (!conf.switches.empty() && is_block != conf.has_blocks) {
    throw InputError("it mixes switches and blocks; keep the lines of the plugin that Slurm uses");
  }
  if (is_block ? !entry.switches.empty() : entry.nodes.empty() == entry.switches.empty()) {
    throw InputError(fmt::format("{} must list {}", quote(entry.name),
                                 is_block ? "Nodes, not Switches" : "either Nodes or Switches"));
  }
  conf.has_blocks = is_block;
  conf.switches.push_back(std::move(entry));
}

void SlurmConfBuilder::set_block_sizes(const std::string& list) {
  if (larger_blocks_) {
    throw InputError("BlockSizes is given twice; keep one");
  }
  larger_blocks_ = parse_block_sizes(list);
}

SlurmConf SlurmConfBuilder::finish() {
  if (conf.has_blocks) {
    add_larger_blocks();
  }
  return conf;
}

void SlurmConfBuilder::add_larger_blocks() {
  std::vector<double> sizes = larger_blocks_.value_or(std::vector<double>{});
  sizes.push_back(HUGE_VAL);
  size_t first = 0;
  double size_below = 1;
  for (size_t level = 1; conf.switches.size() - first > 1; ++level) {
    const size_t end = conf.switches.size();
    const auto fan_in =
        static_cast<size_t>(std::min(sizes[level - 1] / size_below, static_cast<double>(end - first)));
    for (size_t number = 0; first < end; ++number) {
      SlurmSwitch joining{conf.switches[first].line, fmt::format("level{}_blocks{}", level, number)};
      std::vector<std::string> children;
      for (; first < end && children.size() < fan_in; ++first) {
        children.push_back(conf.switches[first].name);
      }
      joining.source = conf.switches[first - 1].source;
      joining.switches = compress_hostlist(children);
      conf.switches.push_back(joining);
    }
    size_below = sizes[level - 1];
  }
}

SlurmConf parse_slurm_conf(std::string_view text, const std::string& source) {
  return ConfReader().read(text, source);
}

}  // namespace lockstep::topology
