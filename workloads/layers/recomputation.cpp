#include "workloads/layers/recomputation.hpp"

#include <algorithm>
#include <cmath>

namespace lockstep::workloads {
namespace {

bool lists(const Plan& plan, Module module) {
  return plan.recompute == Recompute::Selective && plan.recompute_modules &&
         std::ranges::count(*plan.recompute_modules, module) > 0;
}

bool is_in_listed(const LayerStep& step, const Plan& plan, std::initializer_list<Module> modules) {
  return std::ranges::any_of(modules, [&](Module module) {
    return step.modules[static_cast<size_t>(module)] && lists(plan, module);
  });
}

/// These modules keep nothing but their input. The others only drop their output.
bool is_discarded(const LayerStep& step, const Plan& plan) {
  return is_in_listed(step, plan, {Module::Mlp, Module::SharedExperts, Module::Experts});
}

/// torchtitan's rule keeps the outputs of attention, of reductions and of every other 16-bit matrix product,
/// and runs all else again.
class PerOpRule {
 public:
  PerOpRule(const Plan& plan, const Batch& batch) : plan_(plan), element_(element_size(batch.activations)) {}

  Recomputation apply(const LayerSteps& steps) {
    const auto is_product = [](const LayerStep& step) { return std::holds_alternative<Linear>(step.work); };
    const LayerStep* last_product = &*std::find_if(steps.rbegin(), steps.rend(), is_product);
    for (const LayerStep& step : steps) {
      Bytes kept;
      if (const auto* linear = std::get_if<Linear>(&step.work)) {
        kept = add_product(step, *linear, &step != last_product);
      } else if (const auto* shape = std::get_if<Attention>(&step.work)) {
        kept = step.restorable + output_of(*shape);
      } else if (const auto* ring = std::get_if<RingAttention>(&step.work)) {
        kept = step.restorable + output_of(ring->block);
      } else if (&step < last_product) {
        result_.again.push_back(step);
      }
      result_.kept.push_back(kept);
    }
    return result_;
  }

 private:
  Bytes output_of(const Attention& shape) const {
    return static_cast<double>(shape.batch * shape.queries) * shape.heads * shape.value_dim * element_;
  }

  /// Returns what is kept of it. `is_needed`: the backward pass reads its output.
  Bytes add_product(LayerStep step, Linear linear, bool is_needed) {
    const bool is_listed = !step.routed && !is_narrow_float(linear.product.precision);
    double kept_share = 0;
    for (const double share : step.matrices) {
      kept_share += is_listed && share > 0 && products_++ % 2 == 0 ? share : 0;
    }
    const Bytes output = static_cast<double>(linear.product.m) * linear.product.n * element_;
    const bool reduces = linear.split == Split::Rows && plan_.tp > 1;
    if (is_needed && kept_share < 1) {
      linear.product.n = std::max<std::int64_t>(1, std::llround(linear.product.n * (1 - kept_share)));
      linear.split = reduces ? Split::None : linear.split;
      step.work = linear;
      result_.again.push_back(step);
    }
    return output *
           (kept_share + (reduces && is_needed ? 1.0 / (plan_.sequence_parallel ? plan_.tp : 1) : 0));
  }

  const Plan& plan_;
  Bytes element_;
  int products_ = 0;
  Recomputation result_{.keeps_input = true};
};

bool is_whole_layer(const LayerSteps& steps) {
  return std::ranges::any_of(steps, [](const LayerStep& step) { return step.modules.any(); });
}

}  // namespace

bool is_rerun(const LayerStep& step, const Plan& plan) {
  const bool by_default = plan.recompute == Recompute::Selective && !plan.recompute_modules;
  return (step.rerun == Rerun::IfSelective && by_default) ||
         (step.rerun == Rerun::IfFreeing && plan.free_activations) || is_discarded(step, plan) ||
         is_in_listed(
             step, plan,
             {Module::CoreAttention, Module::Norms, Module::ExpertActivation, Module::LatentExpansion});
}

Recomputation recomputation_of(const LayerSteps& steps, const Plan& plan, const Batch& batch,
                               bool everything) {
  if (everything) {
    // A compiler leaves out what follows the last result that the backward pass reads.
    const auto is_read = [&](const LayerStep& step) {
      return !batch.compiled || step.kept + step.restorable > Bytes{};
    };
    return {{steps.begin(), std::find_if(steps.rbegin(), steps.rend(), is_read).base()},
            std::vector<Bytes>(steps.size()),
            true};
  }
  if (lists(plan, Module::PerOp) && is_whole_layer(steps)) {
    return PerOpRule(plan, batch).apply(steps);
  }
  Recomputation result;
  for (const LayerStep& step : steps) {
    if (is_rerun(step, plan)) {
      result.again.push_back(step);
      result.kept.push_back(is_discarded(step, plan) ? Bytes{} : step.kept);
    } else {
      result.kept.push_back(step.kept + step.restorable);
    }
  }
  return result;
}

}  // namespace lockstep::workloads
