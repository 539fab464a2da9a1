#include <fmt/format.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/plots/draw.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console/output.hpp"

namespace lockstep::cli {
namespace {

struct PlotArguments {
  std::string folder;
  std::vector<std::string> metrics;
  bool json = false;
};

void plot(const PlotArguments& given) {
  const Json written = [&] {
    ProgressBar bar("Drawing");
    return analysis::draw_folder(given.folder, given.metrics, bar.progress());
  }();
  if (given.json) {
    print_json(written);
    return;
  }
  std::string text = "Figures, each also as SVG\n";
  for (const Json& figure : written["figures"]) {
    text += fmt::format("  {}\n", figure.get<std::string>());
  }
  print(text + fmt::format("Report\n  {}\n", written["report"].get<std::string>()));
}

}  // namespace

Action plot_command(Arguments& arguments) {
  const auto given = std::make_shared<PlotArguments>();
  arguments.required("folder", given->folder,
                     "The --out folder of a run, a sweep, a search, designs, a validation or a profile");
  arguments.repeated("--metric", given->metrics,
                     "A column of a sweep's results.csv to draw, instead of the usual ones");
  arguments.flag("--json", given->json, "Print the paths of the files as one JSON object");
  arguments.example("lockstep plot scaling --metric step.mfu");
  return [given] { plot(*given); };
}

}  // namespace lockstep::cli
