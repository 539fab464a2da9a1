// A network in other tools' formats. Each format has a file, and a line in the table in exports.cpp.
#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "common/progress.hpp"
#include "topology/network/latency.hpp"
#include "topology/network/network.hpp"

namespace lockstep::topology {

enum class ExportFormat { Dot, Graphml, SimgridXml };
constexpr auto names(ExportFormat) {
  return std::array{"dot", "graphml", "simgrid-xml"};
}

/// A network, and the figures beside it that some formats hold.
struct Exported {
  const Network& network;
  FabricLatency latency;
  /// A GPU's peak, in FLOPs a second.
  double gpu_flops = 0;
};

/// Hands the text to `write` in pieces, since a large network's may not fit in memory.
void export_network(const Exported& exported, ExportFormat format,
                    const std::function<void(std::string_view)>& write, const Progress& progress = {});

}  // namespace lockstep::topology
