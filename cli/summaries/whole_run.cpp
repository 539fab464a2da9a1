#include "cli/summaries/whole_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/console/output.hpp"
#include "cli/summaries/step.hpp"
#include "common/names.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

using analysis::WholeRun;

/// Indexed as sim::TimeParts.
constexpr std::array labels_of_time = {
    "training", "checkpoint stalls", "lost work",           "detection",          "restart",
    "reload",   "maintenance",       "waiting for repairs", "fewer replicas",     "slow parts",
    "stalls",   "corrupted work",    "evictions",           "replica groups down"};
static_assert(labels_of_time.size() == sim::TimeParts{}.size());
constexpr size_t most_causes_shown = 4;

std::string count_text(double mean) {
  return mean < 100 ? fmt::format("{:.3g}", mean) : with_commas(std::round(mean));
}

std::string duration_text(const sim::Trials& trials) {
  std::string text = pretty(trials.mean.wall());
  if (trials.lengths.front() < trials.lengths.back()) {
    text +=
        fmt::format(" (p5 {}, p95 {}; {} trials)", pretty(trials.quantile(0.05)),
                    pretty(trials.quantile(0.95)), with_commas(static_cast<double>(trials.lengths.size())));
  }
  return text;
}

/// The causes whose count is above 0, commonest first.
std::vector<size_t> by_count(const std::vector<double>& counts) {
  std::vector<size_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return counts[a] > counts[b]; });
  std::erase_if(order, [&](size_t cause) { return counts[cause] == 0; });
  return order;
}

std::string commonest_causes(const WholeRun& run) {
  const std::vector<double>& failures = run.trials.mean.failures;
  const std::vector<size_t> order = by_count(failures);
  std::vector<std::string> parts;
  for (size_t place = 0; place < std::min(most_causes_shown, order.size()); ++place) {
    parts.push_back(printable(run.causes[order[place]]) + " " + count_text(failures[order[place]]));
  }
  return join(parts) + (order.size() > most_causes_shown ? ", ..." : "");
}

void add_interruption_rows(const WholeRun& run, Rows& rows) {
  const sim::Tally& mean = run.trials.mean;
  if (mean.interruptions() + mean.planned_stops == 0) {
    return;
  }
  std::string text = count_text(mean.interruptions()) + " failures";
  text += mean.interruptions() >= 1 ? ", one every " + pretty(mean.wall() / mean.interruptions()) : "";
  text += mean.planned_stops > 0 ? "; " + count_text(mean.planned_stops) + " planned stops" : "";
  rows.push_back({"Interruptions", text});
  if (run.causes.size() > 1 && mean.interruptions() > 0) {
    rows.push_back({"", commonest_causes(run)});
  }
  if (mean.lemon_failures > 0) {
    rows.push_back({"", fmt::format("{} of them because of lemons, of which {} are retired",
                                    count_text(mean.lemon_failures), count_text(mean.retired_lemons))});
  }
}

void add_episode_rows(const WholeRun& run, Rows& rows) {
  const sim::Tally& mean = run.trials.mean;
  std::vector<size_t> order = by_count(mean.episodes);
  const size_t left_out = order.size() - std::min(order.size(), most_causes_shown);
  order.resize(order.size() - left_out);
  for (const size_t cause : order) {
    const analysis::CauseEffect& effect = run.effects[cause];
    std::string text = printable(run.causes[cause]) + " " + count_text(mean.episodes[cause]);
    text += effect.step ? ": a step takes " + pretty(*effect.step) : "";
    if (effect.evicting_pays_beyond) {
      text += "; evicting pays if it would last another " + pretty(*effect.evicting_pays_beyond);
    }
    rows.push_back({cause == order.front() ? "Slow or stalled" : "", text});
  }
  if (left_out > 0) {
    rows.push_back({"", fmt::format("and {} more, which --json lists", left_out)});
  }
  if (mean.evictions > 0) {
    rows.push_back({"Evictions", count_text(mean.evictions)});
  }
}

void add_recovery_rows(const analysis::RecoveryPlan& recovery, Rows& rows) {
  std::string text = "a restart takes " + pretty(recovery.restart);
  text += recovery.spares ? "; " + counted(*recovery.spares, "spare node", "spare nodes") : "";
  if (recovery.spares_per_domain) {
    text += fmt::format(" outside the job's racks, and {} in each", *recovery.spares_per_domain);
  }
  rows.push_back({"Recovery", text});
  if (const auto& groups = recovery.groups) {
    rows.push_back(
        {"", fmt::format("one of {} replica groups restarts in {}, and takes a peer's state in {}",
                         groups->count, pretty(groups->planned_restart), pretty(groups->transfer))});
  }
}

void add_checkpoint_rows(const analysis::CheckpointCosts& checkpoint, Rows& rows) {
  if (!checkpoint.mode) {
    rows.push_back({"Checkpoints", "none, and no failures; try --set failures=llama3"});
    return;
  }
  const sim::Saving& saving = checkpoint.saving;
  std::string text = fmt::format("{}, {}, every {}", pretty(checkpoint.size), name_of(*checkpoint.mode),
                                 pretty(saving.interval));
  if (checkpoint.young_interval) {
    text += fmt::format(" (Young {}, Daly {})", pretty(*checkpoint.young_interval),
                        pretty(*checkpoint.daly_interval));
  }
  rows.push_back({"Checkpoints", text});
  rows.push_back({"", fmt::format("stall {}, durable after {}, reload {}", pretty(checkpoint.stall),
                                  pretty(saving.write), pretty(saving.read))});
  if (checkpoint.step_while_draining) {
    rows.push_back({"", "a step takes " + pretty(*checkpoint.step_while_draining) + " while one drains"});
  }
  rows.push_back({"", fmt::format("keeping {} of them costs ${}", with_commas(checkpoint.kept),
                                  abbreviated(checkpoint.storage_usd))});
  if (saving.fast) {
    rows.push_back({"Fast tier", fmt::format("every {}: stall {}, reload {}", pretty(saving.fast->interval),
                                             pretty(saving.fast->write), pretty(saving.fast->read))});
  }
}

Rows headline_rows(const WholeRun& run) {
  Rows rows = {{"Duration", duration_text(run.trials)}};
  if (run.deadline) {
    rows.push_back(
        {"Deadline", fmt::format("{} chance within {}", percent(run.trials.share_within(*run.deadline)),
                                 pretty(*run.deadline))});
  }
  rows.push_back({"Goodput", percent(run.goodput())});
  add_interruption_rows(run, rows);
  add_episode_rows(run, rows);
  if (run.recovery) {
    add_recovery_rows(*run.recovery, rows);
  }
  add_checkpoint_rows(run.checkpoint, rows);
  std::string bill = abbreviated(run.gpu_hours) + " GPU-hours";
  bill += run.spare_gpus > 0 ? " with spares" : "";
  bill += run.cost_usd ? ", $" + abbreviated(*run.cost_usd) : "";
  bill += fmt::format(", {} MWh", three_figures(run.energy_mwh));
  rows.push_back({"Cost", bill + (run.cost_usd ? "" : "; for dollars, set cluster.price_per_gpu_hour")});
  return rows;
}

Rows split_rows(const sim::Tally& mean) {
  Rows rows;
  for (size_t part = 0; const Seconds time : mean.parts()) {
    add_share_row(rows, labels_of_time[part++], time, mean.wall());
  }
  return rows;
}

/// Each row is what is left of the one above it.
Rows chain_rows(const analysis::RunResult& result) {
  const platforms::Gpu& gpu = result.scenario.cluster.gpu;
  const Precision precision = result.scenario.training->precision;
  const bool is_narrow = is_narrow_float(precision);
  const double peak = (is_narrow ? *peak_flops(gpu, precision) : dense_peak_flops(gpu)) / 1e12;
  const double in_step = result.throughput->tflops_per_gpu;
  const double in_kernels =
      in_step * (result.step->time / result.step->breakdown[workloads::Purpose::Compute]);
  const auto row = [&](const std::string& label, double tflops) {
    return std::vector<std::string>{label, three_figures(tflops), percent(tflops / peak)};
  };
  return {row(fmt::format("dense {} peak", is_narrow ? name_of(precision) : "16-bit"), peak),
          row("in the model's kernels", in_kernels), row("after the rest of the step", in_step),
          row("after failures and saves", in_step * result.whole_run->goodput())};
}

}  // namespace

std::string whole_run_summary(const analysis::RunResult& result) {
  const WholeRun& run = *result.whole_run;
  std::string text = fmt::format("\nThe whole run: {} tokens in {} steps\n", abbreviated(run.tokens),
                                 with_commas(run.steps));
  text += columns(headline_rows(run), "ll");
  if (run.checkpoint.mode) {
    text += "\nWhere the run goes\n" + columns(split_rows(run.trials.mean), "lrrl");
  }
  return text + "\nFrom peak to useful work (TFLOP/s a GPU)\n" + columns(chain_rows(result), "lrr");
}

}  // namespace lockstep::cli
