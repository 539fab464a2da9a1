#include <fmt/format.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/scenario/scenario.hpp"
#include "analysis/sweep/points.hpp"
#include "analysis/sweep/results_table.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/point_arguments.hpp"
#include "cli/console/failure.hpp"
#include "cli/console/output.hpp"
#include "cli/summaries/sweep.hpp"
#include "common/process/subprocess.hpp"

namespace lockstep::cli {
namespace {

using analysis::StudyFolder;
using analysis::Sweep;

void report(const PointArguments& given, const Sweep& sweep, const StudyFolder& folder, size_t reused) {
  const analysis::ResultsTable points = [&] {
    ProgressBar bar("Writing the table");
    return gather_points(sweep, folder, not_run, bar.progress());
  }();
  const size_t succeeded = points.count(analysis::status_ok);
  const std::string table = folder.path_of(StudyFolder::table_file);
  warn(sweep_warnings(sweep, points));
  const Json counts = {{"format_version", analysis::format_version},
                       {"points", sweep.size()},
                       {"ok", succeeded},
                       {"reused", reused},
                       {"results", table}};
  if (!given.study.scenario.json) {
    print(sweep_summary(sweep, points));
    print(fmt::format(
        "\n{} of {} points have a result{}. All fields are in {}\nTo draw them: lockstep plot {}\n",
        succeeded, sweep.size(), reused > 0 ? fmt::format(" ({} from an earlier run)", reused) : "", table,
        shell_word(given.study.out)));
  }
  try {
    require_all_run(points.count(not_run), folder);
    if (succeeded == 0) {
      throw RunError("no point has a result; the first is " + points.status(0));
    }
  } catch (const RunError& error) {
    throw FailureWithFields(error.what(), counts);
  }
  if (given.study.scenario.json) {
    print_json(counts);
  }
}

void run_sweep(const PointArguments& given) {
  const Sweep sweep = given.study.sweep();
  if (sweep.axes.empty()) {
    throw InputError("nothing is varied; add an axis such as --vary plan.tp=4,8, or give a sweep file");
  }
  given.check();
  check_some_point_is_possible(sweep);
  const StudyFolder folder(given.study.out, "sweep", sweep);
  if (const std::optional<size_t> reused = given.simulate("sweep", sweep, folder, run_work(sweep))) {
    report(given, sweep, folder, *reused);
  }
}

}  // namespace

Action sweep_command(Arguments& arguments) {
  const auto given = std::make_shared<PointArguments>();
  given->declare(arguments);
  arguments.example(
      "lockstep sweep examples/llama3-405b-16k.json --vary cluster.gpus=2048..16384:x2 --out scaling\n"
      "lockstep sweep examples/studies/scaling.json --out scaling");
  return [given] { run_sweep(*given); };
}

}  // namespace lockstep::cli
