#include "cli/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <new>

#include "analysis/version.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console/output.hpp"
#include "common/errors.hpp"
#include "common/text.hpp"

namespace lockstep::cli {

namespace {

struct Command {
  const char* name;
  const char* summary;
  Action (*declare)(Arguments&);
};

const std::vector<Command> commands = {
    {"run", "Simulate a scenario: a training step, a whole run, or inference", run_command},
    {"collective", "Time one collective over all of a job's GPUs", collective_command},
    {"topology", "Show or export the network: parts, bisection, hops and cost", topology_command},
    {"trace", "Write a step's trace, in the native format or as Chakra", trace_command},
    {"replay", "Replay a trace on a cluster", replay_command},
    {"import", "Make a scenario from a run's launch script, settings or log", import_command},
    {"export", "Write a scenario's model and plan for Megatron-LM or torchtitan", export_command},
    {"profile", "Summarise PyTorch profiler traces, and compare them with a simulated step", profile_command},
    {"model", "Show a model's parameters and FLOPs per token", model_command},
    {"sweep", "Simulate a scenario over a grid of values", sweep_command},
    {"search", "Find the fastest or cheapest training plan", search_command},
    {"advise", "Rank the single changes that would speed a training job up", advise_command},
    {"design", "Find the cluster that trains most for a budget", design_command},
    {"plot", "Draw a folder of results, and write its report", plot_command},
    {"validate", "Compare predictions with published measurements, or with yours", validate_command},
    {"calibrate", "Fit a software profile to your nccl-tests logs and measured steps", calibrate_command},
    {"list", "List the built-in presets", list_command},
    {"schema", "Print the scenario's keys, as a JSON Schema or as text", schema_command},
};

enum Status { Done = 0, CannotFinish = 1, BadInput = 2 };

Status fail(Status status, std::string_view message) {
  std::fputs(fmt::format("lockstep: {}\n", message).c_str(), stderr);
  return status;
}

void refuse_unknown_command(std::string_view word) {
  std::vector<std::string> known;
  for (const Command& command : commands) {
    known.emplace_back(command.name);
  }
  if (!word.starts_with('-') && std::find(known.begin(), known.end(), word) == known.end()) {
    throw InputError(fmt::format("{} is not a command; {}", quote(word), suggest(word, known)));
  }
}

Status dispatch(int argc, char** argv) {
  CLI::App app("Lockstep simulates large-model training and inference on GPU clusters.", "lockstep");
  app.set_version_flag("--version", fmt::format("lockstep {}", analysis::version()));
  app.require_subcommand(1);
  app.footer("Start with: lockstep run examples/llama3-405b-16k.json");
  std::vector<Action> actions;
  for (const Command& command : commands) {
    Arguments arguments(*app.add_subcommand(command.name, command.summary)->footer(""));
    actions.push_back(command.declare(arguments));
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
    return dispatch(argc, argv);
  } catch (const InputError& error) {
    return fail(BadInput, error.what());
  } catch (const RunError& error) {
    return fail(CannotFinish, error.what());
  } catch (const std::bad_alloc&) {
    return fail(CannotFinish, "out of memory; simulate a smaller job, or allow the program more");
  } catch (const std::exception& error) {
    return fail(CannotFinish, fmt::format("internal error, please report it: {}", error.what()));
  }
}

}  // namespace lockstep::cli
