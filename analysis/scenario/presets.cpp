#include "analysis/scenario/presets.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/text.hpp"
#include "platforms/price_list.hpp"
#include "workloads/formats/model_source.hpp"

namespace lockstep::analysis {

namespace {

namespace fs = std::filesystem;

Json* find_dotted(Json& object, std::string_view key) {
  Json* value = &object;
  for (const std::string& part : split(key, '.')) {
    value = value != nullptr ? find_member(*value, part) : nullptr;
  }
  return value;
}

/// Ties a path to the folder of the file that gives it, before that is forgotten in a merge.
void make_absolute(Json* path, const fs::path& folder) {
  if (path != nullptr && path->is_string()) {
    *path = fs::absolute(folder / path->get<std::string>()).lexically_normal().string();
  }
}

void prepare_cluster(Json& cluster, const std::string&, const std::string& folder) {
  make_absolute(find_dotted(cluster, "fabric.file"), folder);
  for (Json* gpu : {find_dotted(cluster, "gpu"), find_dotted(cluster, "gpu.preset")}) {
    std::error_code unreadable;
    if (gpu != nullptr && gpu->is_string() &&
        fs::is_regular_file(fs::path(folder) / gpu->get<std::string>(), unreadable)) {
      make_absolute(gpu, folder);
    }
  }
}

void prepare_failures(Json& failures, const std::string&, const std::string& folder) {
  make_absolute(find_dotted(failures, "trace"), folder);
}

/// A node that names no interconnect has PCIe, whose rate is that of the GPU's host link.
void follow_host_link(Json& gpu) {
  const Json* host_link = find_member(gpu, "host_link");
  const auto lacks = [&](const char* key) {
    const Json* value = find_dotted(gpu, key);
    return value == nullptr || value->is_null();
  };
  const bool has_pcie =
      lacks("node.scale_up") || detail::is_choice(*find_dotted(gpu, "node.scale_up"), {"pcie"});
  if (host_link != nullptr && has_pcie && lacks("node.scale_up_bandwidth")) {
    const Json rate = *host_link;
    Json& node = find_member(gpu, "node") != nullptr ? *find_member(gpu, "node") : gpu["node"];
    if (node.is_null() || node.is_object()) {
      node["scale_up_bandwidth"] = rate;
    }
  }
}

}  // namespace

const std::vector<PresetKey>& preset_keys() {
  static const std::vector<PresetKey> keys = {
      {"model", workloads::model_presets()},
      {"cluster", {Presets(platforms::resources(), "cluster"), {}, prepare_cluster}},
      {"cluster.gpu", {Presets(platforms::resources(), "gpu")}},
      {"cluster.prices", {Presets(platforms::resources(), "prices")}, platforms::usual_prices},
      {"software", {Presets(platforms::resources(), "software")}},
      {"failures",
       {Presets(sim::resources(), "failures"),
        {"mtbf", "per_1000_node_days", "causes", "trace"},
        prepare_failures}},
  };
  return keys;
}

void expand_presets(Json& scenario, const std::string& folder, Problems& problems) {
  for (const PresetKey& each : preset_keys()) {
    Json* value = find_dotted(scenario, each.key);
    try {
      if (value != nullptr && !value->is_null()) {
        *value = expand_preset(*value, each.kind, folder);
        if (each.usual != nullptr && value->is_object()) {
          (*value)["preset"] = each.usual;
          *value = expand_preset(*value, each.kind, folder);
        }
      }
    } catch (const InputError& error) {
      problems.add(each.key, error.what());
      *value = nullptr;
    }
  }
  make_absolute(find_dotted(scenario, "inference.load.trace"), folder);
  if (Json* gpu = find_dotted(scenario, "cluster.gpu")) {
    follow_host_link(*gpu);
  }
}

}  // namespace lockstep::analysis
