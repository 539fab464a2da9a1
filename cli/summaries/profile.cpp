#include "cli/summaries/profile.hpp"

#include <fmt/core.h>

#include <cmath>
#include <span>

#include "cli/console/output.hpp"
#include "common/text.hpp"

namespace lockstep::cli {

namespace {

/// In the order of analysis::StepPart.
constexpr std::array step_part_labels = {"matrix multiplies", "attention", "other kernels",
                                         "exposed communication", "idle, or copying"};

std::string signed_time(Seconds time) {
  return (time.value < 0 ? "-" : "+") + pretty(Seconds{std::abs(time.value)});
}

}  // namespace

std::string profile_summary(const analysis::ProfileSummary& summary) {
  constexpr size_t most_rows = 64;
  std::vector<std::vector<std::string>> rows = {
      {"rank", "steps", "step", "compute", "communication", "exposed", "collectives"}};
  for (const analysis::RankSummary& rank :
       std::span(summary.ranks).first(std::min(most_rows, summary.ranks.size()))) {
    rows.push_back({std::to_string(rank.rank), std::to_string(rank.steps), pretty(rank.step),
                    pretty(rank.compute), pretty(rank.communication), pretty(rank.exposed_communication),
                    with_commas(rank.collectives)});
  }
  std::string text =
      fmt::format("{} of {} ranks{}\n\n{}", with_commas(static_cast<double>(summary.ranks.size())),
                  with_commas(summary.world_size), summary.gpu.empty() ? "" : ", on " + quote(summary.gpu),
                  columns(rows, "rrrrrrr"));
  if (summary.ranks.size() > most_rows) {
    text += fmt::format("  and {} more, which --json lists\n", summary.ranks.size() - most_rows);
  }
  text +=
      "\nThe step is a mean. The other times are totals over the whole trace, and communication includes "
      "waits for peers.\n";
  if (summary.straggler) {
    const analysis::RankSummary& late = summary.ranks[*summary.straggler];
    return text + fmt::format("The others wait most for rank {}: it holds them up for {} in all.\n",
                              late.rank, pretty(late.waited_for));
  }
  return text +
         (summary.world_size > 1
              ? "To see which rank the others wait for, give the traces of several that share a collective.\n"
              : "");
}

std::string comparison_summary(const analysis::ProfileComparison& comparison) {
  std::vector<std::vector<std::string>> rows = {{"", "measured", "simulated", "difference"}};
  const auto add = [&](const char* label, Seconds measured, Seconds simulated) {
    rows.push_back({label, pretty(measured), pretty(simulated), signed_time(simulated - measured)});
  };
  for (size_t part = 0; part < step_part_labels.size(); ++part) {
    add(step_part_labels[part], comparison.measured.times[part], comparison.simulated.times[part]);
  }
  const Seconds measured = comparison.measured.total();
  add("step", measured, comparison.simulated.total());
  const analysis::StepPart largest = comparison.largest_difference();
  const double error = measured.value > 0 ? comparison.simulated.total() / measured - 1 : 0;
  return fmt::format(
      "\nOne step on the GPU, beside {} (means over the ranks)\n{}\nThe simulated step is {:.1f}% {}. The "
      "two differ most in {}, by {}.\n",
      comparison.is_replay ? "a replay on the scenario's cluster" : "the scenario's", columns(rows, "lrrr"),
      100 * std::abs(error), error < 0 ? "shorter" : "longer",
      largest == analysis::StepPart::Idle ? "idle time" : step_part_labels[static_cast<size_t>(largest)],
      signed_time(comparison.simulated[largest] - comparison.measured[largest]));
}

}  // namespace lockstep::cli
