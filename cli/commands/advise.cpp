// lockstep advise: the single changes that would speed a training job up.
#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/search/advice.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/study_arguments.hpp"
#include "cli/console/output.hpp"
#include "cli/summaries/step.hpp"
#include "common/process/subprocess.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

using analysis::Advice;
using analysis::AdviceKind;

std::string options_text(const Advice& advice) {
  std::vector<std::string> options;
  for (const analysis::Setting& setting : advice.set) {
    const Json value = Json::parse(setting.value);
    options.push_back("--set " + shell_word(setting.key + "=" +
                                            (value.is_string() ? value.get<std::string>() : setting.value)));
  }
  return join(options, " ");
}

std::string advice_table(const char* title, const std::vector<Advice>& all, AdviceKind kind) {
  std::vector<std::vector<std::string>> rows;
  for (const Advice& advice : all) {
    const std::string note = advice.set.front().key.starts_with("checkpoint") ? "over the whole run"
                             : kind == AdviceKind::Hardware && advice.capital > 0
                                 ? "adds " + dollars(advice.capital)
                                 : advice.caveat;
    if (advice.kind == kind) {
      rows.push_back({fmt::format("{:+.1f}%", 100 * advice.gain), pretty(advice.step),
                      options_text(advice) + (note.empty() ? "" : "  # " + note)});
    }
  }
  return rows.empty() ? "" : fmt::format("\n{}\n{}", title, columns(rows, "rrl"));
}

void give_advice(const StudyArguments& given) {
  const PoolOptions pool = given.pool();
  const analysis::Advices advices = [&] {
    ProgressBar bar("Trying changes");
    return advise(given.source(), pool, bar.progress());
  }();
  warn(advices.warnings);
  const Json summary = to_json(advices);
  if (given.scenario.json) {
    print_json(summary);
    return;
  }
  print(fmt::format("The step takes {}. Each line is one change, with its gain in throughput and its step.\n",
                    pretty(advices.step)));
  print(advice_table("Settings", advices.helpful, AdviceKind::Setting));
  print(advice_table("Hardware", advices.helpful, AdviceKind::Hardware));
  print(advice_table("Hardware that would not help", advices.useless, AdviceKind::Hardware));
  print(
      "\nNo other setting that was tried would help. Gains do not add up; lockstep search combines "
      "settings.\n");
  Json figures = Json::array({summary});
  for (const char* list : {"advice", "no_gain"}) {
    figures.insert(figures.end(), summary[list].begin(), summary[list].end());
  }
  print(note_if_approximated(figures));
}

}  // namespace

Action advise_command(Arguments& arguments) {
  const auto given = std::make_shared<StudyArguments>();
  given->scenario.declare(arguments);
  given->declare_simulations(arguments);
  arguments.example("lockstep advise examples/llama3-405b-16k.json");
  return [given] { give_advice(*given); };
}

}  // namespace lockstep::cli
