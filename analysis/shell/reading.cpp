#include "analysis/shell/reading.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <functional>
#include <utility>

#include "analysis/shell/state.hpp"
#include "common/input/files.hpp"
#include "common/text.hpp"

namespace lockstep::analysis::shell {

namespace {

constexpr int most_statements = 20'000;
/// Each takes a run of the parser.
constexpr size_t most_scripts = 100;
/// Of all the words that are assigned, run or compared between branches.
constexpr double most_letters = 2e7;

class Reader {
 public:
  Reader(const std::string& path, Variables environment) : path_(path), state_{std::move(environment)} {}

  Reading read(const std::string& text) {
    follow(text, path_, true);
    return std::move(reading_);
  }

 private:
  using Branch = std::function<Truth()>;

  Expander expander() { return {*script_, state_.variables, reading_.gaps}; }

  void spend(const Words& words) {
    for (const std::string& word : words) {
      letters_ += static_cast<double>(word.size() + 1);
    }
  }

  Truth follow(const std::string& text, const std::string& name, bool is_file) {
    if (is_file && (has_mark(text) || text.find('\0') != std::string::npos)) {
      throw InputError(fmt::format("{}: this is not text; is it the right file?", name));
    }
    if (scripts_.size() == most_scripts) {
      throw InputError(
          fmt::format("{}: the script sources or evaluates more than {} others", name, most_scripts));
    }
    const Script* outer = std::exchange(script_, &scripts_.emplace_back(text, name, is_file));
    Truth status = run_all(script_->statements());
    script_ = outer;
    return status;
  }

  Truth run_all(const Json& statements) {
    Truth status{true};
    for (auto each = statements.begin(); each != statements.end() && state_.flow == Flow::Onward; ++each) {
      status = run(*each);
    }
    return status;
  }

  Truth run(const Json& statement) {
    const Nesting nesting(depth_, *script_, statement);
    if (++statements_ > most_statements || letters_ > most_letters) {
      throw InputError(
          fmt::format("{}: the script does not end within {} statements, or builds too much text; "
                      "import the run's log instead",
                      script_->place_of(statement), with_commas(most_statements)));
    }
    const Truth status = run_command(member(statement, "Cmd"));
    return statement.contains("Negated") ? status.negated() : status;
  }

  Truth run_command(const Json& node) {
    if (is(node, "CallExpr")) {
      return call(node);
    }
    if (is(node, "BinaryCmd")) {
      return run_chain(node);
    }
    if (is(node, "IfClause")) {
      return run_if(node);
    }
    if (is(node, "CaseClause")) {
      return run_case(expander().text(member(node, "Word")), member(node, "Items"), 0);
    }
    if (is(node, "TestClause")) {
      return expander().test(member(node, "X"));
    }
    if (is(node, "ArithmCmd")) {
      return is_nonzero(member(node, "X"));
    }
    if (is(node, "Subshell")) {
      const State before = state_;
      Truth status = run_all(member(node, "Stmts"));
      state_ = before;
      return status;
    }
    if (is(node, "ForClause") || is(node, "WhileClause")) {
      run_loop(node);
    } else if (is(node, "FuncDecl")) {
      functions_[value_of(member(node, "Name"))] = {script_, &member(node, "Body")};
    } else if (is(node, "TimeClause")) {
      run(member(node, "Stmt"));
    } else if (is(node, "DeclClause")) {
      declare(node);
    }
    for (const Json& expression : member(node, "Exprs")) {
      run_let(expression);
    }
    return run_all(member(node, "Stmts"));
  }

  /// The parser leaves an expression in quotes as a word.
  void run_let(const Json& expression) {
    is(expression, "Word")
        ? void(follow("((" + expander().text(expression) + "))", script_->place_of(expression), false))
        : void(expander().arithmetic(expression));
  }

  Truth is_nonzero(const Json& expression) {
    return expander().test({expander().arithmetic(expression), "-ne", "0"}, expression);
  }

  Truth choose(const Truth& condition, const Branch& if_true, const Branch& if_false) {
    if (condition.value) {
      return *condition.value ? if_true() : if_false();
    }
    State other = state_;
    std::ranges::for_each(other.variables, [&](const auto& variable) { spend(variable.second); });
    ++doubts_;
    if_true();
    std::swap(state_, other);
    if_false();
    --doubts_;
    state_ = either_state(std::move(other), std::move(state_), condition.cause, reading_.gaps);
    return condition;
  }

  Truth run_chain(const Json& node) {
    const std::string_view joint = script_->operator_of(node);
    Truth first = run(member(node, "X"));
    const Branch second = [&] { return state_.flow == Flow::Onward ? run(member(node, "Y")) : first; };
    if (joint != "&&" && joint != "||") {
      return second();
    }
    return choose(joint == "&&" ? first : first.negated(), second, [&] { return first; });
  }

  /// An `else` is an `if` without a condition.
  Truth run_if(const Json& node) {
    if (node.is_null()) {
      return {true};
    }
    const Nesting nesting(depth_, *script_, node);
    return choose(
        run_all(member(node, "Cond")), [&] { return run_all(member(node, "Then")); },
        [&] { return run_if(member(node, "Else")); });
  }

  Truth run_case(const std::string& subject, const Json& items, size_t first) {
    if (first == items.size()) {
      return {true};
    }
    const Nesting nesting(depth_, *script_, items[first]);
    Truth matches{false};
    for (const Json& pattern : member(items[first], "Patterns")) {
      const Truth own = expander().matches(subject, pattern);
      matches = matches.value == true || own.value == false ? matches : own;
    }
    return choose(
        matches, [&] { return run_all(member(items[first], "Stmts")); },
        [&] { return run_case(subject, items, first + 1); });
  }

  /// A loop whose length is not known is followed once, as a branch that may not be taken.
  void run_loop(const Json& node) {
    const Json& loop = member(node, "Loop");
    Words items;
    for (const Json& word : member(loop, "Items")) {
      std::ranges::move(expander().fields(word), std::back_inserter(items));
    }
    const auto goes_on = [&](size_t round) -> Truth {
      if (is(loop, "CStyleLoop")) {
        expander().arithmetic(member(loop, round == 0 ? "Init" : "Post"));
        return loop.contains("Cond") ? is_nonzero(loop["Cond"]) : Truth{true};
      }
      if (loop.is_null()) {
        return node.contains("Until") ? run_all(member(node, "Cond")).negated()
                                      : run_all(member(node, "Cond"));
      }
      if (round < items.size()) {
        state_.variables[value_of(member(loop, "Name"))] = {items[round]};
      }
      return {round < items.size()};
    };
    for (size_t round = 0; state_.flow == Flow::Onward; ++round) {
      const Truth condition = goes_on(round);
      const int doubts_before = doubted_jumps_;
      choose(
          condition, [&] { return run_all(member(node, "Do")); }, [] { return Truth{true}; });
      const bool breaks = state_.flow == Flow::Break;
      state_.flow = state_.flow <= Flow::Break ? Flow::Onward : state_.flow;
      // One that waits for something to happen may end in any round.
      if (breaks || condition.value != true || (loop.is_null() && doubted_jumps_ > doubts_before)) {
        break;
      }
    }
  }

  void assign(const Json& assignment) {
    Words value;
    for (const Json& element : member(member(assignment, "Array"), "Elems")) {
      std::ranges::move(expander().fields(member(element, "Value")), std::back_inserter(value));
    }
    const bool is_array = assignment.contains("Array");
    if (!is_array) {
      value = {assignment.contains("Index") ? reading_.gaps.add({expander().unknown(assignment).cause})
                                            : expander().text(member(assignment, "Value"))};
    }
    spend(value);
    Words& variable = state_.variables[value_of(member(assignment, "Name"))];
    if (!assignment.contains("Append") || variable.empty()) {
      variable = std::move(value);
    } else if (is_array) {
      std::ranges::move(value, std::back_inserter(variable));
    } else {
      variable[0] += value[0];
    }
  }

  void declare(const Json& node) {
    for (const Json& assignment : member(node, "Args")) {
      const std::string name = value_of(member(assignment, "Name"));
      if (value_of(member(node, "Variant")) == "local" && !name.empty()) {
        shadowed_.try_emplace(name, state_.variables[name]);
      }
      if (!assignment.contains("Naked")) {
        assign(assignment);
      }
    }
  }

  Truth call(const Json& node) {
    Words words;
    for (const Json& word : member(node, "Args")) {
      std::ranges::move(expander().fields(word), std::back_inserter(words));
    }
    spend(words);
    if (words.empty()) {
      std::ranges::for_each(member(node, "Assigns"), [&](const Json& each) { assign(each); });
      return {true};
    }
    // Those in front of a command hold for it alone.
    Variables hidden;
    for (const Json& assignment : member(node, "Assigns")) {
      const std::string name = value_of(member(assignment, "Name"));
      hidden.try_emplace(name, state_.variables[name]);
      assign(assignment);
    }
    Truth status = call_words(std::move(words), node);
    restore(hidden);
    return status;
  }

  void restore(const Variables& hidden) {
    for (const auto& [name, value] : hidden) {
      state_.variables[name] = value;
    }
  }

  Truth call_words(Words words, const Json& node) {
    if (functions_.contains(words[0])) {
      return call_function(words);
    }
    if (const std::optional<Truth> status = builtin(words[0], {words.begin() + 1, words.end()}, node)) {
      return *status;
    }
    words.insert(words.begin(), launcher_.begin(), launcher_.end());
    const auto is_shell = [](const std::string& word, const std::string& option) {
      const std::filesystem::path program = std::filesystem::path(word).filename();
      return (program == "bash" || program == "sh") && option.starts_with('-') && option.ends_with('c');
    };
    const auto shell = std::adjacent_find(words.begin(), words.end(), is_shell);
    if (words.end() - shell > 2) {
      const State before = state_;
      const Words outer = std::exchange(launcher_, Words(words.begin(), shell));
      follow(shell[2], script_->place_of(node), false);
      launcher_ = outer;
      state_ = before;
    } else {
      reading_.commands.push_back({std::move(words), script_->place_of(node)});
    }
    return expander().unknown(node);
  }

  Truth call_function(const Words& words) {
    const auto [script, body] = functions_.at(words[0]);
    const Script* caller = std::exchange(script_, script);
    Variables callers = std::exchange(shadowed_, {{"@", state_.variables["@"]}});
    state_.variables["@"].assign(words.begin() + 1, words.end());
    const int doubts_before = doubted_jumps_;
    const Truth status = run(*body);
    state_.flow = state_.flow == Flow::Return ? Flow::Onward : state_.flow;
    restore(std::exchange(shadowed_, std::move(callers)));
    const Truth result = doubted_jumps_ > doubts_before ? expander().unknown(*body) : status;
    script_ = caller;
    return result;
  }

  /// Nothing for a command that is none of those which matter.
  std::optional<Truth> builtin(const std::string& name, Words arguments, const Json& node) {
    const std::map<std::string, Flow> jumps = {
        {"continue", Flow::Continue}, {"break", Flow::Break}, {"return", Flow::Return}, {"exit", Flow::Exit}};
    if (jumps.contains(name)) {
      const bool fails = !arguments.empty() && arguments[0] != "0";
      // A script that stops for want of its arguments was given them in the user's run.
      state_.flow = name == "exit" && fails && doubts_ == 0 ? Flow::Onward : jumps.at(name);
      doubted_jumps_ += doubts_ > 0 ? 1 : 0;
      return Truth{!fails};
    }
    if (name == "[" || name == "test") {
      arguments.resize(arguments.size() - (name == "[" && !arguments.empty() ? 1 : 0));
      return expander().test(arguments, node);
    }
    if (name == "eval") {
      return follow(join(arguments, " "), script_->place_of(node), false);
    }
    if ((name == "source" || name == ".") && !arguments.empty()) {
      return source(arguments[0], node);
    }
    if (name == "shift") {
      Words& given = state_.variables["@"];
      const std::int64_t count = integer_in(arguments.empty() ? "1" : arguments[0]).value_or(1);
      given.erase(given.begin(), given.begin() + std::clamp<std::int64_t>(count, 0, std::ssize(given)));
    } else if (name == "set" && !arguments.empty() && arguments[0] == "--") {
      state_.variables["@"].assign(arguments.begin() + 1, arguments.end());
    } else if (name == "unset") {
      std::ranges::for_each(arguments,
                            [&](const std::string& variable) { state_.variables[variable].clear(); });
    } else if (name == "read" || name == "mapfile" || name == "readarray" ||
               (name == "printf" && arguments.size() > 1 && arguments[0] == "-v")) {
      arguments.resize(name == "printf" ? 2 : arguments.size());
      for (const std::string& variable : arguments) {
        state_.variables[variable] = {reading_.gaps.add({expander().unknown(node).cause})};
      }
      return expander().unknown(node);
    } else if (name != "echo" && name != "printf" && name != ":" && name != "true" && name != "false") {
      return std::nullopt;
    }
    return Truth{name != "false"};
  }

  Truth source(const std::string& named, const Json& node) {
    namespace fs = std::filesystem;
    const fs::path folder = fs::path(path_).parent_path();
    // What is not known of a path is nearly always the script's own folder, as in "$(dirname "$0")/sizes.sh".
    // An absolute path is that of the cluster, from which both files were copied.
    const fs::path relative = has_mark(named)          ? fs::path(named.substr(named.find('/') + 1))
                              : named.starts_with('/') ? fs::path(named).filename()
                                                       : fs::path(named);
    if (std::error_code absent; relative.is_relative() && fs::is_regular_file(folder / relative, absent)) {
      Truth status = follow(read_text(folder / relative, limits::settings_bytes), folder / relative, true);
      state_.flow = state_.flow == Flow::Return ? Flow::Onward : state_.flow;
      return status;
    }
    reading_.warnings.push_back(
        fmt::format("{}: {} is not followed, since the file is not beside the script; "
                    "any variable that it sets is taken to be unset",
                    script_->place_of(node), quote(script_->text_of(node))));
    return {true};
  }

  const std::string& path_;
  State state_;
  Reading reading_;
  /// Functions outlive the scripts that define them.
  std::deque<Script> scripts_;
  const Script* script_ = nullptr;
  std::map<std::string, std::pair<const Script*, const Json*>> functions_;
  /// The values that the running function's arguments and local variables hide.
  Variables shadowed_;
  /// The words before the `bash -c` that is being followed.
  Words launcher_;
  /// How many of the branches that are being followed may not be taken, and how many jumps were met in such.
  int doubts_ = 0;
  int doubted_jumps_ = 0;
  int depth_ = 0;
  int statements_ = 0;
  double letters_ = 0;
};

}  // namespace

Reading read_script(const std::string& text, const std::string& path, Variables environment) {
  return Reader(path, std::move(environment)).read(text);
}

}  // namespace lockstep::analysis::shell
