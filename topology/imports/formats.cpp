#include "topology/imports/formats.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/input/files.hpp"
#include "common/input/log_lines.hpp"
#include "common/text.hpp"
#include "topology/imports/ib_records.hpp"
#include "topology/imports/slurm_conf.hpp"

namespace lockstep::topology {
namespace {

struct FirstLine {
  size_t number = 0;
  std::string text;
};

FirstLine first_line_of(const std::string& text) {
  FirstLine first;
  for (size_t start = 0; start < text.size() && first.text.empty(); ++first.number) {
    const size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = trim(std::string_view(text).substr(start, end - start));
    first.text = line.starts_with('#') || line == "---" || is_ib_warning(line) ? "" : line;
    start = end + 1;
  }
  return first;
}

bool starts_with_any(const std::string& line, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(
      starts, [lower = lower_case(line)](std::string_view start) { return lower.starts_with(start); });
}

/// Null unless the line starts the output of one of the cluster's tools.
FabricReader dump_reader_for(const std::string& line) {
  if (std::ranges::any_of(log_lines(line), is_ib_port_line)) {
    return read_ib_ports;
  }
  if (starts_with_any(line, {"vendid=", "switch\t", "switch ", "ca\t", "ca ", "chassis", "non-chassis"})) {
    return read_ibnetdiscover;
  }
  if (starts_with_any(line, {"- topology:", "- cluster_default:", "- block:", "- tree:", "- {"}) ||
      line == "-") {
    return read_slurm_yaml;
  }
  return starts_with_any(line, {"switchname", "blockname", "blocksizes", "include "}) ? read_slurm : nullptr;
}

}  // namespace

FabricReader reader_for(const std::string& text, const std::string& source) {
  const auto [number, line] = first_line_of(text);
  if (line.empty()) {
    throw InputError(
        fmt::format("{}: it is empty, but for comments; give a file that describes a fabric", source));
  }
  if (starts_with_any(line, {"{", "/", "<"})) {
    return line.starts_with('<') ? read_graphml : read_json_graph;
  }
  if (const FabricReader reader = is_node_matrix(text) ? read_node_matrix : dump_reader_for(line)) {
    return reader;
  }
  if (line.find('=') != std::string::npos || starts_with_any(line, {"include"})) {
    return read_slurm;
  }
  throw InputError(
      fmt::format("{}: {} starts none of the known formats; give Slurm's topology, the output of "
                  "ibnetdiscover, iblinkinfo or nvidia-smi topo -m, or a JSON or GraphML graph",
                  line_of(source, number), quote(line)));
}

bool is_fabric_dump(const std::string& text) {
  return dump_reader_for(first_line_of(text).text) != nullptr;
}

std::vector<std::string> files_of_fabric(const std::string& path) {
  const std::string text = read_text(path);
  std::vector<std::string> files = reader_for(text, path) == read_slurm
                                       ? parse_slurm_conf(text, path).included_files
                                       : std::vector<std::string>{};
  files.insert(files.begin(), path);
  return files;
}

std::optional<NodeMatrix> node_in_file(const FabricSpec& spec) {
  try {
    const std::string text = spec.kind == FabricKind::File && spec.file ? read_text(*spec.file) : "";
    return is_node_matrix(text) ? std::optional(parse_node_matrix(text, *spec.file)) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // Building the fabric reports it.
  }
}

}  // namespace lockstep::topology
