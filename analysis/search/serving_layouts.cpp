#include "analysis/search/serving_layouts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "analysis/run.hpp"
#include "analysis/scenario/price.hpp"
#include "analysis/search/plan_space.hpp"
#include "analysis/search/screening.hpp"
#include "analysis/search/search_files.hpp"
#include "analysis/sweep/fingerprint.hpp"
#include "analysis/sweep/results_table.hpp"
#include "common/input/files.hpp"
#include "common/pace.hpp"
#include "common/text.hpp"
#include "workloads/plan/layout.hpp"

namespace lockstep::analysis {
namespace {

using workloads::Plan;

/// Where the scenario does not say how many GPUs are installed.
constexpr int most_serving_gpus = 1 << 15;
constexpr int deepest_serving_pipeline = 4;
constexpr const char* layout_unreached = "not reached: the search ended first";

/// The GPUs of the fewest replicas that can run.
int gpus_of_a_crew(const Plan& plan) {
  return plan.tp * plan.pp * static_cast<int>(replicas_with_all_experts(plan));
}

/// The powers of two up to `most`, unless the user has fixed the key.
std::vector<int> sizes_to_try(const ScenarioSource& source, const std::string& key, int given, int most) {
  if (!is_searched(key, source)) {
    return {given};
  }
  std::vector<int> sizes;
  for (int size = 1; size <= std::max(1, most); size *= 2) {
    sizes.push_back(size);
  }
  return sizes;
}

/// Experts that are spread out are kept whole, and DeepEP carries the tokens once they leave their replica.
Plan with_experts_spread(Plan plan, const ScenarioSource& source) {
  if (plan.ep >= plan.tp && plan.tp > 1 && is_searched("plan.split_experts", source) && !plan.expert_tp) {
    plan.split_experts = false;
  }
  if (plan.ep > plan.tp && is_searched("plan.expert_dispatch", source)) {
    plan.expert_dispatch = workloads::ExpertDispatch::DeepEp;
  }
  return plan;
}

/// Unless the search is exhaustive, a pipeline is tried only with the widest tensor parallelism that a node
/// holds, and spread experts only with that or with none.
std::vector<Plan> replica_shapes(const Scenario& open, const ScenarioSource& source, bool exhaustive) {
  constexpr int widest_experts = 64;
  const workloads::Model& model = *open.model;
  const platforms::UsualNode& node = open.cluster.gpu.node;
  const int domain = source.has("cluster.domain_gpus")
                         ? *open.cluster.domain_gpus
                         : std::max(*open.cluster.gpus_per_node, node.domain_gpus);
  std::vector<int> widths =
      sizes_to_try(source, "plan.tp", open.plan.tp,
                   exhaustive ? domain : std::min(domain, std::max(8, *open.cluster.gpus_per_node)));
  std::erase_if(widths, [&](int tp) { return widths.size() > 1 && model.heads % tp != 0; });
  const std::vector<int> depths =
      sizes_to_try(source, "plan.pp", open.plan.pp, std::min(model.layers, deepest_serving_pipeline));
  const std::vector<int> spreads =
      sizes_to_try(source, "plan.ep", open.plan.ep, std::min(model.experts, widest_experts));
  std::vector<Plan> shapes;
  for (const int tp : widths) {
    for (const int pp : depths) {
      for (const int ep : spreads) {
        const bool is_plain = pp == depths.front() && ep == spreads.front();
        const bool is_deep = ep == spreads.front() && tp == widths.back();
        const bool is_spread =
            pp == depths.front() && ep >= tp && (tp == widths.front() || tp == widths.back());
        if (exhaustive || is_plain || is_deep || is_spread) {
          Plan& shape = shapes.emplace_back(open.plan);
          shape.tp = tp;
          shape.pp = pp;
          shape.ep = ep;
          shape = with_experts_spread(shape, source);
        }
      }
    }
  }
  return shapes;
}

void check_server(const ScenarioSource& source) {
  const Scenario open = resolve(source, Needs::Cluster);
  require_one_job(open, "a search");
  if (!open.model || !open.inference || !open.inference->load || !open.inference->load->is_open() ||
      !open.inference->targets) {
    throw InputError(
        R"(a search for a layout needs a model, an inference.load with requests_per_s or a trace, and )"
        R"(inference.targets, as in {"ttft": "2s", "time_per_token": "50ms"})");
  }
  if (source.has("plan.dp")) {
    throw InputError(
        "plan.dp: the search chooses the number of replicas; remove it, as in --set plan.dp=null");
  }
  Problems problems;
  check_requests(*open.inference, problems);
  problems.throw_if_any(source.name());
  if (!stream_of(open).rate()) {
    throw InputError("inference.load: all of its requests come at one time, so it has no rate to sustain");
  }
}

/// How many crews decode, and how many only prefill.
using Crews = std::array<int, 2>;

/// The layouts of one shape.
class Fleet {
 public:
  Fleet(ScenarioSource source, const Scenario& open, const Plan& shape)
      : source_(std::move(source)),
        most_gpus_(source_.has("cluster.installed_gpus") ? *open.cluster.installed_gpus : most_serving_gpus),
        crew_gpus_{gpus_of_a_crew(shape),
                   open.inference->prefill ? gpus_of_a_crew(prefill_plan(*open.inference, shape)) : 0},
        chosen_{{"plan.tp", std::to_string(shape.tp)}, {"plan.pp", std::to_string(shape.pp)}} {
    if (open.model->experts > 0) {
      chosen_.insert(chosen_.end(), {{"plan.ep", std::to_string(shape.ep)},
                                     {"plan.split_experts", Json(shape.split_experts).dump()},
                                     {"plan.expert_dispatch", Json(name_of(shape.expert_dispatch)).dump()}});
    }
  }

  /// Without `crews`, the numbers of GPUs are null.
  std::vector<Setting> settings(std::optional<Crews> crews) const {
    std::vector<Setting> all = {{"cluster.gpus", crews ? std::to_string(gpus_of(*crews)) : "null"}};
    if (crew_gpus_[1] > 0) {
      all.push_back({"inference.prefill.gpus", crews ? std::to_string((*crews)[1] * crew_gpus_[1]) : "null"});
    }
    all.insert(all.end(), chosen_.begin(), chosen_.end());
    return all;
  }

  Scenario scenario(Crews crews) const {
    ScenarioSource source = source_;
    for (const Setting& setting : settings(crews)) {
      source.set(setting.key, Json::parse(setting.value));
    }
    return resolve(source);
  }

  /// Throws InputError if there is no such number.
  Crews fewest(Remainder& work) const {
    Crews enough = {1, 1};
    for (RateTrial trial = attempt(enough, work); !trial.meets_targets; trial = attempt(enough, work)) {
      if (trial.is_nearly_idle) {
        throw InputError(
            fmt::format("misses the targets even when nearly idle, with {} to the first token and {} a token",
                        pretty(trial.ttft), pretty(trial.time_per_token)));
      }
      const int most = most_gpus_ / gpus_of({1, 1});
      if (enough[0] >= most) {
        throw InputError(fmt::format("misses the targets on {}, and the limit is {}",
                                     counted(gpus_of(enough), "GPU", "GPUs"), with_commas(most_gpus_)));
      }
      enough.fill(std::min(most, 2 * enough[0]));
    }
    for (size_t role = 0; role < enough.size() && crew_gpus_[role] > 0; ++role) {
      for (int too_few = crew_gpus_[1] > 0 ? 0 : enough[role] / 2; enough[role] - too_few > 1;) {
        Crews middle = enough;
        middle[role] = (too_few + enough[role]) / 2;
        (attempt(middle, work).meets_targets ? enough[role] : too_few) = middle[role];
      }
    }
    return enough;
  }

 private:
  int gpus_of(Crews crews) const { return crews[0] * crew_gpus_[0] + crews[1] * crew_gpus_[1]; }

  RateTrial attempt(Crews crews, Remainder& work) const {
    const Scenario sized = scenario(crews);
    const workloads::RequestStream stream = stream_of(sized);
    const sim::ReplayOptions options{.approximate =
                                         sized.exact == true ? std::optional(false) : std::nullopt};
    // The layout's result, with its own trials, is still to come.
    return sustain(Deployment(sized, stream, options), stream, *stream.rate(), Until::TargetsMissed,
                   work.take(2 + usual_sizing_trials));
  }

  ScenarioSource source_;
  int most_gpus_;
  Crews crew_gpus_;
  std::vector<Setting> chosen_;
};

bool are_all_priced(const std::vector<Layout>& layouts) {
  return std::ranges::all_of(layouts,
                             [](const Layout& each) { return each.result.empty() || each.usd_per_hour; });
}

/// The key by which layouts are ranked.
std::tuple<bool, double, double> standing_of(const Layout& layout, bool all_priced) {
  if (layout.result.empty()) {
    return {true, 0, 0};
  }
  return {false, all_priced ? *layout.usd_per_hour : layout.gpus,
          -Json::parse(layout.result)["serving"]["targets"]["max_requests_per_s"].get<double>()};
}

}  // namespace

bool serves_a_load(const Sweep& sweep) {
  return sweep.source_at(0).has("inference.load");
}

void check_layout_search(const Sweep& sweep) {
  for (const std::string& key : sweep.varied_keys()) {
    if (same_name(key, "cluster.gpus") || same_name(key, "inference.prefill.gpus")) {
      throw InputError(key +
                       ": a search for a layout chooses it, so it cannot be varied; to limit the GPUs, set "
                       "cluster.installed_gpus");
    }
  }
  for (size_t point = 0; point < sweep.size(); ++point) {
    check_server(sweep.source_at(point));
  }
}

std::vector<Layout> rank_layouts(const Sweep& sweep, const SearchOptions& options, const Progress& progress) {
  std::vector<Layout> layouts;
  std::vector<Fleet> fleets;
  for (size_t point = 0; point < sweep.size(); ++point) {
    const ScenarioSource source = sweep.source_at(point);
    const Scenario open = resolve(source, Needs::Cluster);
    for (const Plan& shape : replica_shapes(open, source, options.exhaustive)) {
      fleets.emplace_back(source, open, shape);
      layouts.push_back({point, fleets.back().settings({}), layout_unreached});
    }
  }
  const auto size_up = [&](size_t task, const Progress& of_task) {
    const Fleet& fleet = fleets[task];
    return remembered(options, options.memory_folder.empty() ? "" : fingerprint(fleet.scenario({1, 1})), [&] {
      Remainder work(of_task);
      const Crews crews = fleet.fewest(work);
      return Json{{"crews", crews},
                  {"result", to_json(run(fleet.scenario(crews), {.progress = as_one_part(work.take(1))}))}}
          .dump();
    });
  };
  bool has_one = false;
  const auto keep = [&](size_t task, const TaskOutcome& outcome) {
    Layout& layout = layouts[task];
    layout.status = status_of(outcome);
    if (outcome.ending == TaskOutcome::Ending::Done) {
      const Json found = Json::parse(outcome.text);
      const platforms::Cluster cluster = fleets[task].scenario(found["crews"]).cluster;
      const std::optional<double> price = price_per_gpu_hour(cluster);
      layout = {
          layout.point, fleets[task].settings(found["crews"].get<Crews>()),          status_ok,
          cluster.gpus, price ? std::optional(*price * cluster.gpus) : std::nullopt, found["result"].dump()};
      has_one = true;
    }
    return !has_one || !options.deadline || std::chrono::steady_clock::now() < *options.deadline;
  };
  run_in_children(layouts.size(), size_up, keep, options.pool, progress);
  const bool all_priced = are_all_priced(layouts);
  std::ranges::stable_sort(layouts, {},
                           [&](const Layout& layout) { return standing_of(layout, all_priced); });
  return layouts;
}

Json write_layouts(const StudyFolder& folder, const Sweep& sweep, const std::vector<Layout>& layouts,
                   size_t top) {
  SearchFiles files(folder);
  Json leaders = Json::array();
  Json rejected = Json::array();
  for (const Layout& layout : layouts) {
    const std::vector<Setting> settings = with_varied(sweep, layout.point, layout.settings);
    if (layout.result.empty()) {
      files.add(settings, layout.status, Json::object(), false);
      rejected.push_back({{"values", to_json(settings)}, {"status", layout.status}});
      continue;
    }
    Json fields = {{"score", {{"gpus", layout.gpus}}}};
    if (layout.usd_per_hour) {
      fields["score"]["usd_per_hour"] = *layout.usd_per_hour;
    }
    fields.update(Json::parse(layout.result));
    if (const std::string file = files.add(settings, layout.status, fields, leaders.size() < top);
        !file.empty()) {
      const Json& serving = fields["serving"];
      leaders.push_back({{"values", to_json(settings)},
                         {"score", fields["score"]},
                         {"ttft_s", serving["sustained"]["ttft_s"]},
                         {"time_per_token_s", serving["sustained"]["time_per_token_s"]},
                         {"max_requests_per_s", serving["targets"]["max_requests_per_s"]},
                         {"approximation", fields["simulation"]["approximation"]},
                         {"file", file}});
    }
  }
  Json summary = {{"format_version", format_version},
                  {"objective", name_of(Objective::Cost)},
                  {"ranked_by", are_all_priced(layouts) ? "usd_per_hour" : "gpus"},
                  {"layouts", layouts.size()},
                  {"complete", std::ranges::count(layouts, layout_unreached, &Layout::status) == 0},
                  {"leaders", leaders},
                  {"rejected", rejected}};
  files.finish(summary);
  return summary;
}

}  // namespace lockstep::analysis
