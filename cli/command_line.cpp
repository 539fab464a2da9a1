#include "cli/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>

#include "analysis/version.hpp"
#include "cli/bundled_helpers.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console/failure.hpp"
#include "cli/console/output.hpp"
#include "common/errors.hpp"
#include "common/text.hpp"

namespace lockstep::cli {

namespace {

struct Command {
  const char* task;
  const char* name;
  const char* summary;
  Action (*declare)(Arguments&);
};

/// The headings of --help.
namespace task {
constexpr const char* simulate = "Simulate one job";
constexpr const char* compare = "Compare and choose";
constexpr const char* own_run = "Work with a real run";
constexpr const char* accuracy = "Check and improve the accuracy";
constexpr const char* look_up = "Look things up";
}  // namespace task

const std::vector<Command> commands = {
    {task::simulate, "run", "Simulate a scenario: a training step, a whole run, or inference", run_command},
    {task::simulate, "collective", "Time one collective over all of a job's GPUs", collective_command},
    {task::simulate, "topology", "Show or export the network: parts, bisection, hops and cost",
     topology_command},
    {task::simulate, "model", "Show a model's parameters and FLOPs per token", model_command},
    {task::compare, "sweep", "Simulate a scenario over a grid of values", sweep_command},
    {task::compare, "search", "Find the best training plan, or the cheapest way to serve a load",
     search_command},
    {task::compare, "advise", "Rank the single changes that would speed a training job up", advise_command},
    {task::compare, "design", "Find the cluster that trains most for a budget", design_command},
    {task::compare, "plot", "Draw a folder of results, and write its report", plot_command},
    {task::own_run, "import", "Make a scenario from a run's launch script, settings or log", import_command},
    {task::own_run, "export", "Write a scenario's model and plan for Megatron-LM or torchtitan",
     export_command},
    {task::own_run, "profile", "Summarise PyTorch profiler traces, and compare them with a simulated step",
     profile_command},
    {task::own_run, "trace", "Write a step's trace, in the native format or as Chakra", trace_command},
    {task::own_run, "replay", "Replay a trace on a cluster", replay_command},
    {task::accuracy, "validate", "Compare predictions with published measurements, or with yours",
     validate_command},
    {task::accuracy, "calibrate", "Fit a software profile to your nccl-tests logs and measured steps",
     calibrate_command},
    {task::look_up, "list", "List the built-in presets", list_command},
    {task::look_up, "schema", "Print the scenario's keys, as a JSON Schema or as text", schema_command},
};

void refuse_unknown_command(std::string_view word) {
  std::vector<std::string> known;
  for (const Command& command : commands) {
    known.emplace_back(command.name);
  }
  if (!word.starts_with('-') && std::find(known.begin(), known.end(), word) == known.end()) {
    throw InputError(fmt::format("{} is not a command; {}", quote(word), suggest(word, known)));
  }
}

/// Told apart from the parser, since the failure may be the parser's own.
bool asks_for_json(const std::vector<std::string_view>& words) {
  const auto options_end = std::ranges::find(words, "--");
  return std::find(words.begin(), options_end, "--json") != options_end;
}

Status dispatch(int argc, char** argv) {
  CLI::App app("Lockstep simulates large-model training and inference on GPU clusters.", "lockstep");
  app.set_version_flag("--version", fmt::format("lockstep {}", analysis::version()));
  app.require_subcommand(1);
  app.footer("Start with: lockstep run examples/llama3-405b-16k.json");
  std::vector<Action> actions;
  for (const Command& command : commands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary)->group(command.task)->footer("");
    Arguments arguments(parser);
    actions.push_back(command.declare(arguments));
    parser.add_flag_callback("--progress", ProgressBar::use_lines,
                             "Report on slow work in a line each second, for a log or another program");
  }
  if (argc < 2) {
    std::fputs(app.help().c_str(), stderr);
    return BadInput;
  }
  refuse_unknown_command(argv[1]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print(std::string(trim(text.str())) + "\n");
    return Done;
  } catch (const CLI::ParseError& error) {
    const std::string command = argv[1][0] == '-' ? "" : std::string(argv[1]) + " ";
    throw InputError(fmt::format("{}; see lockstep {}--help", error.what(), command));
  }
  for (size_t index = 0; index < commands.size(); ++index) {
    if (app.got_subcommand(commands[index].name)) {
      actions[index]();
    }
  }
  return Done;
}

}  // namespace

void Arguments::required(const std::string& name, std::string& value, const std::string& help) {
  app_.add_option(name, value, help)->required();
}

void Arguments::required(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  app_.add_option(name, values, help)->required();
}

void Arguments::optional(const std::string& name, std::string& value, const std::string& help) {
  app_.add_option(name, value, help)->capture_default_str();
}

void Arguments::optional(const std::string& name, int& value, const std::string& help) {
  app_.add_option(name, value, help);
}

void Arguments::repeated(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  // A callback, because CLI11 would split a value in square brackets into several.
  const auto keep = [&values](const std::string& value) { values.push_back(value); };
  app_.add_option_function<std::string>(name, keep, help + " (may be repeated)")->trigger_on_parse();
}

void Arguments::flag(const std::string& name, bool& value, const std::string& help) {
  app_.add_flag(name, value, help);
}

void Arguments::example(const std::string& text) {
  app_.footer("Example: " + text);
}

int run_command_line(int argc, char** argv) {
  // A closed pipe or a full quota then fails the write, which is reported, instead of killing the program.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    use_bundled_helpers();
    return dispatch(argc, argv);
  } catch (const std::exception& error) {
    return report_failure(error, asks_for_json({argv + 1, argv + argc}));
  }
}

}  // namespace lockstep::cli
