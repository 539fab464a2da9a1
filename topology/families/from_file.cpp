// A user's own fabric, from a file whose format is told by its content.
#include <fmt/core.h>

#include "common/input/files.hpp"
#include "common/text.hpp"
#include "topology/families/families.hpp"
#include "topology/imports/survey.hpp"

namespace lockstep::topology {
namespace {

using Reader = void (*)(std::string_view, const std::string&, Survey&);

/// By the first line that is not a comment.
Reader reader_for(const std::string& text, const std::string& source) {
  size_t line_number = 0;
  for (const std::string& raw : split(text, '\n')) {
    ++line_number;
    const std::string line = lower_case(trim(raw));
    if (line.empty() || line.starts_with('#')) {
      continue;
    }
    if (line.starts_with('{') || line.starts_with('/')) {
      return read_json_graph;
    }
    if (line.starts_with('<')) {
      return read_graphml;
    }
    for (const char* start : {"vendid=", "switch\t", "switch ", "ca\t", "ca ", "chassis", "non-chassis"}) {
      if (line.starts_with(start)) {
        return read_ibnetdiscover;
      }
    }
    if (line.find('=') != std::string::npos || line.starts_with("include")) {
      return read_slurm;
    }
    throw InputError(
        fmt::format("{}: {} starts none of the known formats; give a Slurm topology.conf, "
                    "ibnetdiscover's output, or a JSON or GraphML graph",
                    line_of(source, line_number), quote(trim(raw))));
  }
  throw InputError(
      fmt::format("{}: it is empty, but for comments; give a file that describes a fabric", source));
}

}  // namespace

Fabric fabric_from_file(FabricSpec& spec, const Nodes& nodes) {
  if (!spec.file) {
    throw InputError("cluster.fabric.file: a fabric of kind \"file\" needs it; give the file's path");
  }
  const std::string& path = *spec.file;
  Fabric fabric;
  at_place("cluster.fabric.file", [&] {
    const std::string text = read_text(path);
    Survey survey(spec, nodes);
    reader_for(text, path)(text, path, survey);
    at_place(path, [&] { fabric = survey.assemble(); });
  });
  fabric.notes.push_back(
      fmt::format("it does not describe the inside of a node, which is taken to have {} GPUs", nodes.gpus));
  for (std::string& note : fabric.notes) {
    note = fmt::format("{}: {}", path.substr(path.rfind('/') + 1), note);
  }
  return fabric;
}

}  // namespace lockstep::topology
