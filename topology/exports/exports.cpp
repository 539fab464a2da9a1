#include "topology/exports/exports.hpp"

#include <glib.h>

#include "topology/exports/writers.hpp"

namespace lockstep::topology {

void export_network(const Exported& exported, ExportFormat format,
                    const std::function<void(std::string_view)>& write, const Progress& progress) {
  // In the order of ExportFormat.
  constexpr std::array writers = {write_dot, write_graphml, write_simgrid_xml};
  Lines lines(write, progress);
  writers[static_cast<size_t>(format)](exported, lines);
  lines.flush();
}

std::string xml_escaped(std::string_view text) {
  g_autofree char* escaped = g_markup_escape_text(text.empty() ? "" : text.data(), std::ssize(text));
  return escaped;
}

std::vector<Cable> nic_attachments(const Network& network) {
  std::vector<Cable> attachments;
  for (GpuId gpu = 0; gpu < network.nodes().all_gpus() && network.nics() > 0; ++gpu) {
    for (int lane = 0; lane < network.lanes(); ++lane) {
      const int nic = network.nic_of(gpu, lane);
      if (lane == 0 || nic != network.nic_of(gpu, lane - 1)) {
        attachments.push_back({network.gpu_device(gpu), network.nic_device(nic),
                               network.cables()[network.nic_cable(nic)].rate});
      }
    }
  }
  return attachments;
}

}  // namespace lockstep::topology
