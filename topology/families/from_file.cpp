// A user's own fabric, from a file whose format is told by its content.
#include <fmt/core.h>

#include "common/input/files.hpp"
#include "topology/families/families.hpp"
#include "topology/imports/formats.hpp"

namespace lockstep::topology {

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
    if (!is_node_matrix(text)) {
      fabric.notes.push_back(fmt::format(
          "it does not describe the inside of a node, which is taken to have {} GPUs", nodes.gpus));
    }
  });
  for (std::string& note : fabric.notes) {
    note = fmt::format("{}: {}", path.substr(path.rfind('/') + 1), note);
  }
  return fabric;
}

}  // namespace lockstep::topology
