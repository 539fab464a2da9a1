#include "workloads/formats/model_source.hpp"

#include <nlohmann/json.hpp>

#include "workloads/formats/hugging_face/hugging_face.hpp"

namespace lockstep::workloads {

PresetKind model_presets() {
  return {.presets = Presets(resources(), "model"),
          .prepare = [](Json& object, const std::string& file, const std::string& /*folder*/) {
            if (is_hugging_face_config(object)) {
              object = model_from_hugging_face(object, file.empty() ? "model" : file);
            }
          }};
}

Model load_model(const std::string& name_or_path) {
  const Json keys = expand_preset(name_or_path, model_presets(), "");
  Model model;
  Problems problems;
  problems.attempt([&] {
    model = read_keys<Model>(keys, "model");
    resolve(model, problems);
  });
  problems.throw_if_any(name_or_path);
  return model;
}

}  // namespace lockstep::workloads
