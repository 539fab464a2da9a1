#include "topology/imports/node_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/input/log_lines.hpp"
#include "common/names.hpp"
#include "common/text.hpp"
#include "topology/imports/survey.hpp"

namespace lockstep::topology {
namespace {

using Cells = std::vector<std::string>;

/// No GPU has more NVLinks. If a GPU seems to, its peers share them through a switch.
constexpr int most_nvlinks = 18;

bool is_matrix_heading(const std::string& line) {
  const Cells words = words_of(line);
  return words.size() > 1 && words[0] == "GPU0" && words[1] != "X";
}

/// The 4 of "NV4", or 0.
int nvlinks_in(const std::string& cell) {
  return cell.starts_with("NV")
             ? static_cast<int>(std::clamp(parse_number(cell.substr(2)).value_or(0), 0.0, 1e3))
             : 0;
}

ScaleUp scale_up_of(const std::vector<Cells>& rows, Warnings& notes) {
  const auto gpus = static_cast<int>(rows.size());
  std::set<int> peers;
  int most_links = 0;
  for (const Cells& row : rows) {
    int links = 0;
    std::for_each_n(row.begin(), gpus, [&](const std::string& cell) { links += nvlinks_in(cell); });
    peers.insert(static_cast<int>(std::count_if(row.begin(), row.begin() + gpus, nvlinks_in)));
    most_links = std::max(most_links, links);
  }
  if (peers == std::set{gpus - 1} && gpus > 2) {
    return most_links > most_nvlinks ? ScaleUp::Switch : ScaleUp::Mesh;
  }
  if (peers == std::set{1} || peers == std::set{0}) {
    return most_links > 0 ? ScaleUp::Pairs : ScaleUp::Pcie;
  }
  const ScaleUp nearest = *peers.begin() > 1    ? ScaleUp::Mesh
                          : *peers.begin() == 1 ? ScaleUp::Pairs
                                                : ScaleUp::Pcie;
  notes.push_back(fmt::format("its GPUs have NVLink to {} to {} of their {} peers, which is simulated as {}",
                              *peers.begin(), *peers.rbegin(), gpus - 1, name_of(nearest)));
  return nearest;
}

/// NCCL gives each GPU its nearest NIC. If some share a PCIe switch with a GPU, the rest serve storage.
int nics_of(const std::vector<Cells>& rows, Warnings& notes) {
  const size_t all = rows.front().size() - rows.size();
  size_t near = 0;
  for (size_t column = rows.size(); column < rows.front().size(); ++column) {
    near += std::ranges::any_of(
                rows, [&](const Cells& row) { return row[column] == "PIX" || row[column] == "PXB"; })
                ? 1
                : 0;
  }
  const size_t used = std::min(near > 0 ? near : all, rows.size());
  if (used < all) {
    notes.push_back(fmt::format("of its {} NICs, only the {} nearest to the GPUs are counted", all, used));
  }
  return static_cast<int>(used);
}

}  // namespace

bool is_node_matrix(std::string_view text) {
  constexpr size_t head = 4096;
  return std::ranges::any_of(log_lines(text.substr(0, head)), is_matrix_heading);
}

NodeMatrix parse_node_matrix(std::string_view text, const std::string& source) {
  const std::vector<std::string> lines = log_lines(text);
  auto line = std::ranges::find_if(lines, is_matrix_heading);
  Cells columns = line == lines.end() ? Cells{} : words_of(*line);
  columns.erase(std::ranges::find(columns, "CPU"), columns.end());
  const auto gpus =
      std::ranges::count_if(columns, [](const std::string& name) { return name.starts_with("GPU"); });
  if (gpus == 0 || columns.size() > Nodes::most_in_a_node) {
    throw InputError(fmt::format("{}: expected the heading of nvidia-smi topo -m, with 1 to {} devices",
                                 source, Nodes::most_in_a_node));
  }
  std::vector<Cells> rows;
  while (std::ssize(rows) < gpus) {
    line = std::find_if(line + 1, lines.end(), [](const std::string& each) { return !trim(each).empty(); });
    const Cells cells = line == lines.end() ? Cells{} : words_of(*line);
    if (cells.size() <= columns.size() || cells[0] != columns[rows.size()] || cells[rows.size() + 1] != "X") {
      throw InputError(fmt::format(
          "{}: expected the row of {}, with a cell for each of {} devices; give the whole matrix, "
          "without wrapping its lines",
          line_of(source, line - lines.begin() + 1), quote(columns[rows.size()]), columns.size()));
    }
    rows.emplace_back(cells.begin() + 1, cells.begin() + 1 + std::ssize(columns));
  }
  NodeMatrix node{static_cast<int>(gpus)};
  node.nics = nics_of(rows, node.notes);
  node.scale_up = scale_up_of(rows, node.notes);
  return node;
}

void read_node_matrix(std::string_view text, const std::string& source, Survey& survey) {
  const NodeMatrix matrix = parse_node_matrix(text, source);
  const Nodes& nodes = survey.nodes();
  survey.notes() = matrix.notes;
  if (nodes.gpus != matrix.gpus || nodes.scale_up != matrix.scale_up) {
    survey.notes().push_back(
        fmt::format("it shows {} GPUs joined as {}, but the scenario's own node is simulated", matrix.gpus,
                    name_of(matrix.scale_up)));
  }
  if (nodes.count > 1) {
    survey.notes().push_back(
        fmt::format("it shows one node, so {} such are put on one switch; for another fabric, take the node "
                    "with lockstep import",
                    nodes.count));
  }
  const int leaf = survey.add_switch("switch");
  for (int node = 0; node < nodes.count; ++node) {
    survey.add_nics(survey.add_node(fmt::format("node{}", node)), leaf, std::nullopt,
                    std::max(1, matrix.nics));
  }
}

}  // namespace lockstep::topology
