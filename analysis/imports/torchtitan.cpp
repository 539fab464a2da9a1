#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/imports/frameworks.hpp"
#include "common/text.hpp"
#include "workloads/formats/model_source.hpp"

namespace lockstep::analysis {

namespace {

/// Earlier releases kept some keys in other tables, or under other names.
FrameworkSettings with_current_names(const FrameworkSettings& written) {
  const std::map<std::string, std::string> renamed = {
      {"training.batch_size", "training.local_batch_size"},
      {"training.compile", "compile.enable"},
      {"training.disable_loss_parallel", "parallelism.disable_loss_parallel"},
      {"training.fsdp_reshard_after_forward", "parallelism.fsdp_reshard_after_forward"}};
  FrameworkSettings settings(written.file());
  for (const auto& [key, entry] : written.entries()) {
    const std::string name = key.substr(key.find('.') + 1);
    const bool has_moved = (key.starts_with("experimental.") && name.find("parallel") != std::string::npos) ||
                           (key.starts_with("training.") && name.ends_with("_degree"));
    settings.put(renamed.contains(key)        ? renamed.at(key)
                 : has_moved                  ? "parallelism." + name
                 : key.starts_with("float8.") ? "quantize.linear." + key
                                              : key,
                 entry);
  }
  return settings;
}

class Torchtitan {
 public:
  Torchtitan(const FrameworkSettings& settings, Draft& draft) : settings_(settings), draft_(draft) {}

  void read() {
    draft_.state("software", "torchtitan");
    read_model();
    read_degrees();
    read_sharding();
    if (draft_.exceeds("plan.pp", 1)) {
      read_pipeline();
    }
    read_batch();
    read_recomputation();
    read_kernels();
    draft_.leave_out(
        settings_, {{"training.enable_cpu_offload",
                     "weights, gradients and the optimizer live in host memory; only the optimizer's state "
                     "is simulated to"},
                    {"training.dtype", "the master weights are not in FP32", "float32"},
                    {"parallelism.disable_loss_parallel", "every tensor-parallel rank holds all logits"},
                    {"parallelism.pipeline_parallel_schedule_csv", "another file gives the schedule"},
                    {"optimizer.implementation", "the optimizer is not one fused kernel", "fused"},
                    {"optimizer.early_step_in_backward", "the optimizer runs during the backward pass"},
                    {"fault_tolerance.enable", "groups of replicas average their gradients through torchft"},
                    {"training.mixed_precision_reduce", "gradients are not reduced in FP32", "float32"},
                    {"debug.deterministic", "slower, deterministic kernels are used"}});
    list_unknown_keys();
  }

 private:
  /// In the tables that shape a step.
  void list_unknown_keys() {
    const std::vector<std::string> tables = {"training", "parallelism", "activation_checkpoint", "compile",
                                             "experimental"};
    // The starts of keys that change nothing, or that are read only where they apply.
    const std::vector<std::string> known = {"dataloader",
                                            "dataset",
                                            "debug",
                                            "determinism_check",
                                            "gc_",
                                            "max_norm",
                                            "warmup_steps",
                                            "steps",
                                            "selective_ac_option",
                                            "components",
                                            "fsdp_reshard_after_forward",
                                            "enable_async_tensor_parallel",
                                            "context_parallel_rotate_method",
                                            "expert_tensor_parallel_degree",
                                            "expert_parallel_comm_backend",
                                            "module_fqns_per_model_part",
                                            "pipeline_parallel_schedule",
                                            "pipeline_parallel_microbatch_size",
                                            "pipeline_parallel_layers_per_stage",
                                            "pipeline_parallel_first_stage",
                                            "pipeline_parallel_last_stage",
                                            "pipeline_parallel_expert_parallel_overlap",
                                            "data_parallel_replicate_degree"};
    for (const auto& [key, entry] : settings_.entries()) {
      const auto starts_it = [name = key.substr(key.find('.') + 1)](const std::string& start) {
        return name.starts_with(start);
      };
      if (!settings_.was_read(key) && std::ranges::count(tables, key.substr(0, key.find('.'))) > 0 &&
          std::ranges::none_of(known, starts_it)) {
        draft_.leave_out(entry.place, "this key is not used");
      }
    }
  }

  int degree(const std::string& kind, int usual = 1) const {
    return settings_.integer("parallelism." + kind + "_degree", usual, usual);
  }

  bool lists(const std::string& name, const std::string& item) const {
    return std::ranges::any_of(settings_.items(name),
                               [&](const std::string& each) { return each.ends_with(item); });
  }

  void read_model() {
    const std::string flavor =
        settings_.text("model.name", "llama3") + "/" + settings_.text("model.flavor", "debugmodel");
    if (torchtitan_flavors().contains(flavor)) {
      draft_.state_model(torchtitan_flavors()[flavor]);
      return;
    }
    draft_.need("model", [&]() -> Json {
      throw Unknown{fmt::format(
          "{} names the model {}, whose dimensions are in torchtitan's code and are not known here; give "
          "its config.json too, or name a preset",
          settings_.file(), quote(flavor))};
    });
  }

  void read_degrees() {
    draft_.state("plan.tp", degree("tensor_parallel"));
    draft_.state("plan.cp", degree("context_parallel"));
    draft_.state("plan.pp", degree("pipeline_parallel"));
    draft_.state("plan.ep", degree("expert_parallel"));
    draft_.state("plan.order", "tp-cp-dp-pp");
    draft_.need("cluster.gpus", [&] {
      if (degree("data_parallel_shard", -1) < 1) {
        throw Unknown{settings_.file() + " shards over whatever GPUs it is launched on"};
      }
      return 1.0 * degree("data_parallel_shard") * degree("data_parallel_replicate") *
             degree("tensor_parallel") * degree("context_parallel") * degree("pipeline_parallel");
    });
    if (draft_.exceeds("plan.tp", 1)) {
      draft_.state("plan.sequence_parallel", true);
      draft_.state("plan.tp_overlap", settings_.flag("parallelism.enable_async_tensor_parallel"));
    }
    if (draft_.exceeds("plan.cp", 1)) {
      // It passes keys and values round the ring by all-to-alls.
      draft_.state("plan.cp_exchange",
                   settings_.choice("parallelism.context_parallel_rotate_method", "allgather",
                                    {{"allgather", "all-gather"}, {"alltoall", "ring"}}));
    }
    if (draft_.exceeds("plan.ep", 1)) {
      draft_.state("plan.split_experts",
                   only_if(draft_.exceeds("plan.tp", 1), degree("expert_tensor_parallel") > 1));
      draft_.state("plan.expert_dispatch",
                   settings_.choice("parallelism.expert_parallel_comm_backend", "standard",
                                    {{"standard", "all-to-all"}, {"deepep", "deepep"}}));
      draft_.state("training.balanced_routing", settings_.flag("debug.moe_force_load_balance"));
    }
  }

  void read_sharding() {
    const int copies = degree("data_parallel_replicate");
    const auto shards = [&] { return 1.0 * replicas_of(draft_) * draft_.integer("plan.cp") / copies; };
    draft_.need("plan.zero", [&] { return copies > 1 && shards() == 1 ? 0 : 3; });
    draft_.state("plan.dp_overlap", true);
    if (draft_.exceeds("plan.zero", 0)) {
      draft_.need("plan.shard_group", [&] { return copies > 1 ? Json(shards()) : Json(); });
      draft_.state(
          "plan.reshard_after_forward",
          settings_.choice("parallelism.fsdp_reshard_after_forward", "default",
                           {{"default", !draft_.exceeds("plan.pp", 1)}, {"always", true}, {"never", false}}));
    }
    draft_.state("plan.offload_optimizer", only_if(settings_.flag("training.enable_cpu_offload"), true));
  }

  /// `fewest` is the number of chunks that each stage has by default.
  std::vector<int> layers_of_chunks(int fewest) const {
    std::vector<int> layers;
    if (const auto* listed = settings_.find("parallelism.module_fqns_per_model_part")) {
      for (const Json& chunk : listed->value) {
        layers.push_back(static_cast<int>(std::ranges::count_if(
            chunk, [](const Json& name) { return name.dump().starts_with("\"layers."); })));
      }
      return layers;
    }
    const int embedding = settings_.integer("parallelism.pipeline_parallel_first_stage_less_layers", 1, 0);
    const int head = settings_.integer("parallelism.pipeline_parallel_last_stage_less_layers", 1, 0);
    const double slots = 1.0 * draft_.integer("model.layers") + embedding + head;
    const std::string size = "parallelism.pipeline_parallel_layers_per_stage";
    const double chunks = settings_.has(size) ? std::ceil(slots / settings_.integer(size))
                                              : 1.0 * fewest * draft_.integer("plan.pp");
    if (chunks > slots || std::fmod(chunks, draft_.integer("plan.pp")) != 0 ||
        std::max(embedding, head) > slots / chunks || slots > 1 << 16) {
      settings_.refuse(settings_.has(size) ? size : "parallelism.pipeline_parallel_degree",
                       fmt::format("cuts {} layers into {} chunks, so torchtitan would refuse it",
                                   draft_.integer("model.layers"), chunks));
    }
    return torchtitan_layers(draft_.integer("model.layers"), static_cast<int>(chunks), embedding, head);
  }

  void read_pipeline() {
    const std::string name = "parallelism.pipeline_parallel_schedule";
    const Json schedule = settings_.choice(name, "1F1B",
                                           {{"1f1b", "1f1b"},
                                            {"gpipe", "gpipe"},
                                            {"interleaved1f1b", "1f1b"},
                                            {"loopedbfs", "gpipe"},
                                            {"interleavedzerobubble", "zero-bubble"},
                                            {"zbvzerobubble", "zero-bubble-v"},
                                            {"dualpipev", "dualpipe-v"}});
    const int fewest = settings_.word(name, "1F1B") == "1f1b" || settings_.word(name) == "gpipe" ? 1 : 2;
    draft_.state("plan.schedule", schedule);
    draft_.need("plan.virtual_stages",
                [&] { return layers_of_chunks(fewest).size() / draft_.integer("plan.pp"); });
    draft_.need("plan.layers_per_stage", [&] { return layers_if_unusual(layers_of_chunks(fewest)); });
    if (schedule == "dualpipe-v" && draft_.exceeds("plan.ep", 1)) {
      draft_.state("plan.expert_overlap",
                   settings_.flag("parallelism.pipeline_parallel_expert_parallel_overlap", true));
    }
  }

  void read_batch() {
    const int local = settings_.integer("training.local_batch_size", 8);
    const int global = settings_.integer("training.global_batch_size", -1, -1);
    const bool has_stages = draft_.exceeds("plan.pp", 1);
    draft_.state("plan.micro_batch",
                 has_stages ? settings_.integer("parallelism.pipeline_parallel_microbatch_size", 1) : local);
    draft_.need("training.global_batch", [&] {
      if (has_stages && global > 1.0 * local * replicas_of(draft_)) {
        draft_.leave_out(
            settings_.find("training.global_batch_size")->place,
            "the pipeline drains after each local batch; one pass through the whole batch is simulated");
      }
      return global > 0 ? global : 1.0 * local * replicas_of(draft_);
    });
    draft_.state("training.seq_len", settings_.integer("training.seq_len", 2048));
    draft_.wish("training.tokens", [&] {
      return 1.0 * settings_.integer("training.steps", 10000) * draft_.integer("training.global_batch") *
             draft_.integer("training.seq_len");
    });
  }

  void read_recomputation() {
    const std::string mode = "activation_checkpoint.mode";
    const std::string option = "activation_checkpoint.selective_ac_option";
    const Json recompute = settings_.choice(
        mode, "selective",
        {{"none", "none"}, {"full", "full"}, {"selective", "selective"}, {"memory_budget", "selective"}});
    if (settings_.word(mode) == "memory_budget") {
      draft_.leave_out(settings_.find(mode)->place,
                       "the compiler chooses what to recompute; the rule per operation is simulated");
    }
    if (recompute != "selective" || settings_.word(option) == "op" ||
        settings_.word(mode) == "memory_budget") {
      draft_.state("plan.recompute", recompute);
      draft_.state("plan.recompute_modules", only_if(recompute == "selective", Json::array({"per-op"})));
      return;
    }
    // Every n-th layer is recomputed whole.
    draft_.state("plan.recompute", "full");
    draft_.need("plan.recompute_layers", [&] {
      const double chunks = draft_.exceeds("plan.pp", 1)
                                ? 1.0 * draft_.integer("plan.pp") * draft_.integer("plan.virtual_stages")
                                : 1;
      const int period = settings_.integer(option, 2);
      return only_if(period > 1, std::max(1.0, std::round(draft_.integer("model.layers") / chunks / period)));
    });
  }

  void read_kernels() {
    const std::string table = "quantize.linear.float8.";
    // A converter of grouped products alone leaves the other layers as they are.
    const auto converts = [&](const std::string& format) {
      return std::ranges::any_of(settings_.items("model.converters"), [&](const std::string& converter) {
        return converter == format || converter == "quantize.linear." + format;
      });
    };
    const bool is_mx = converts("mx");
    const bool is_narrow = is_mx || converts("float8") || settings_.flag(table + "enable_float8_linear");
    if (!is_narrow) {
      draft_.leave_out(settings_,
                       {{"model.converters", "only some products are converted; none are simulated to be"}});
    }
    const Json wide = settings_.choice("training.mixed_precision_param", "bfloat16",
                                       {{"bfloat16", "bf16"}, {"float32", "fp32"}});
    draft_.state("training.precision", is_narrow ? "fp8" : wide);
    draft_.state("training.gradient_precision", "fp32");
    if (is_narrow) {
      draft_.state("training.scaling", is_mx ? "mx"
                                       : settings_.word(table + "recipe_name").starts_with("rowwise")
                                           ? "block"
                                           : "tensor");
      draft_.state("training.narrow_weights", settings_.flag(table + "enable_fsdp_float8_all_gather"));
    }
    draft_.state("training.attention", "flash");
    draft_.state("training.dropout", false);
    const bool compiles_model = !settings_.has("compile.components") || lists("compile.components", "model");
    draft_.state("training.compiled", settings_.flag("compile.enable") && compiles_model);
  }

  const FrameworkSettings& settings_;
  Draft& draft_;
};

}  // namespace

const Json& torchtitan_flavors() {
  static const Json flavors = [] {
    const std::string path = "imports/torchtitan_flavors.json";
    Json all = parse_json(std::ranges::find(resources(), path, &Resource::path)->text, path);
    for (Json& flavor : all) {
      const bool departs = flavor.is_object();
      flavor = expand_preset(flavor, workloads::model_presets(), "");
      if (departs) {
        flavor.erase("name");
      }
      flavor.erase("description");
    }
    return all;
  }();
  return flavors;
}

std::vector<int> torchtitan_layers(int layers, int chunks, int embedding, int head) {
  const int slots = layers + embedding + head;
  std::vector<int> sizes(chunks, slots / chunks);
  std::for_each_n(sizes.begin(), slots % chunks, [](int& size) { ++size; });
  sizes.front() -= embedding;
  sizes.back() -= head;
  return sizes;
}

void read_torchtitan(const FrameworkSettings& settings, Draft& draft) {
  if (!settings.has("model.name") && !settings.has("model.flavor")) {
    throw InputError(fmt::format(
        "{}: this TOML has no [model] with a name and a flavor, so it is not torchtitan's", settings.file()));
  }
  const FrameworkSettings current = with_current_names(settings);
  Torchtitan(current, draft).read();
}

}  // namespace lockstep::analysis
