#include "cli/commands/study_arguments.hpp"

#include <fmt/format.h>

#include "analysis/scenario/document.hpp"
#include "analysis/sweep/sweep_file.hpp"
#include "common/errors.hpp"
#include "common/units.hpp"

namespace lockstep::cli {

void StudyArguments::declare(Arguments& arguments) {
  scenario.declare(arguments);
  arguments.repeated("--vary", axes,
                     "KEY=V1,V2 or KEY=FIRST..LAST[:STEP or :xFACTOR]. Repeat it for a grid; join keys that "
                     "vary together with ';'");
  arguments.required("--out", out, "The folder for the results");
  declare_simulations(arguments);
}

void StudyArguments::declare_simulations(Arguments& arguments) {
  arguments.optional("--jobs", jobs, "Simulations at a time; 0 for one on each core");
  arguments.optional("--timeout", timeout, "The longest that one simulation may take");
  arguments.flag("--exact", exact, "Never approximate the replay, however long that takes");
}

ScenarioArguments StudyArguments::with_exact() const {
  ScenarioArguments amended = scenario;
  if (exact) {
    amended.settings.emplace_back("exact=true");
  }
  return amended;
}

analysis::ScenarioSource StudyArguments::source() const {
  return with_exact().source();
}

analysis::Sweep StudyArguments::sweep(Buys buys) const {
  analysis::Sweep read = analysis::read_sweep(scenario.file);
  if (buys == Buys::No && read.purchase.is_given()) {
    throw InputError(analysis::document_name(scenario.file) +
                     " has a budget or workloads; give it to lockstep design");
  }
  amend(read, with_exact().settings, axes);
  return read;
}

PoolOptions StudyArguments::pool() const {
  constexpr int most_jobs = 1000;
  Problems problems;
  if (jobs < 0 || jobs > most_jobs) {
    problems.add("--jobs", fmt::format("is {}; give 1 to {}, or 0 for one on each core", jobs, most_jobs));
  }
  Seconds limit;
  try {
    limit = parse_seconds(timeout);
    if (limit <= Seconds{}) {
      throw InputError(fmt::format("is {}; give a time above zero, such as 10min", timeout));
    }
  } catch (const InputError& error) {
    problems.add("--timeout", error.what());
  }
  problems.throw_if_any();
  return {jobs, limit};
}

}  // namespace lockstep::cli
