// The shell's arithmetic and its tests.
#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "analysis/shell/expansion.hpp"

namespace lockstep::analysis::shell {

namespace {

/// Nothing for a result that is undefined, or too large for any setting.
std::optional<std::int64_t> calculate(std::int64_t a, std::string_view operation, std::int64_t b) {
  const auto x = static_cast<long double>(a);
  const auto y = static_cast<long double>(b);
  const std::map<std::string_view, long double> results = {{"+", x + y},
                                                           {"-", x - y},
                                                           {"*", x * y},
                                                           {"/", std::trunc(x / y)},
                                                           {"%", std::fmod(x, y)},
                                                           {"**", std::pow(x, y)},
                                                           {"<<", x * std::exp2(y)},
                                                           {">>", std::floor(x / std::exp2(y))},
                                                           {"&", a & b},
                                                           {"|", a | b},
                                                           {"^", a ^ b},
                                                           {",", y},
                                                           {"<", a < b},
                                                           {"<=", a <= b},
                                                           {">", a > b},
                                                           {">=", a >= b},
                                                           {"==", a == b},
                                                           {"!=", a != b},
                                                           {"&&", a != 0 && b != 0},
                                                           {"||", a != 0 || b != 0}};
  const auto found = results.find(operation);
  constexpr long double largest = 9e18;
  return found != results.end() && std::abs(found->second) < largest
             ? std::optional(static_cast<std::int64_t>(found->second))
             : std::nullopt;
}

Truth either(const Truth& a, const Truth& b) {
  return a.value == true || b.value == false ? a : b;
}

Truth both(const Truth& a, const Truth& b) {
  return either(a.negated(), b.negated()).negated();
}

}  // namespace

std::string Expander::assigned(const Json& target, const std::string& value) {
  variables_[std::string(script_.text_of(target))] = {value};
  return value;
}

std::string Expander::arithmetic(const Json& expression) {
  const Nesting nesting(depth_, script_, expression);
  const Json& left = member(expression, "X");
  const Json& right = member(expression, "Y");
  const auto result = [&](const std::string& a, std::string_view operation, const std::string& b) {
    const std::optional<std::int64_t> number =
        integer_in(a) && integer_in(b) ? calculate(*integer_in(a), operation, *integer_in(b)) : std::nullopt;
    const Gap* gap = gaps_.in(a + b);
    return number ? std::to_string(*number) : gap != nullptr ? gaps_.add({gap->cause}) : gap_for(expression);
  };
  if (is(expression, "Word")) {
    const std::string word = text(expression);
    const auto variable = variables_.find(word);
    return result(variable != variables_.end() && !variable->second.empty() ? variable->second[0] : word, "+",
                  "0");
  }
  if (is(expression, "ParenArithm") || expression.is_null()) {
    return expression.is_null() ? "0" : arithmetic(left);
  }
  const std::string_view operation = script_.operator_of(expression);
  if (operation == "=") {
    return assigned(left, arithmetic(right));
  }
  const std::string first = arithmetic(left);
  if (operation == "++" || operation == "--") {
    const std::string stepped = assigned(left, result(first, operation.substr(1), "1"));
    return expression.contains("Post") ? first : stepped;
  }
  if (right.is_null()) {
    return operation == "!" ? result(first, "==", "0") : result("0", operation, first);
  }
  if (operation == "?") {
    return has_mark(first) ? first : arithmetic(member(right, first != "0" ? "X" : "Y"));
  }
  // Of the operators that end so, only the comparisons calculate anything themselves.
  const bool assigns = operation.ends_with('=') && !calculate(0, operation, 0);
  const std::string value =
      result(first, operation.substr(0, operation.size() - (assigns ? 1 : 0)), arithmetic(right));
  return assigns ? assigned(left, value) : value;
}

Truth Expander::is_filled(const std::string& text) const {
  const Gap* gap = gaps_.exactly(text);
  return gap == nullptr || gap->is_unset ? Truth{!gaps_.is_empty(text)} : Truth{std::nullopt, gap->cause};
}

Truth Expander::compare(const std::string& left, std::string_view relation, const std::string& right,
                        const Json& node) {
  const std::map<std::string_view, std::string_view> numeric = {{"-eq", "=="}, {"-ne", "!="}, {"-lt", "<"},
                                                                {"-le", "<="}, {"-gt", ">"},  {"-ge", ">="}};
  if (const Gap* gap = gaps_.in(left + right)) {
    return {std::nullopt, gap->cause};
  }
  if (relation == "=" || relation == "==" || relation == "!=") {
    return {(left == right) == (relation != "!=")};
  }
  if (numeric.contains(relation) && integer_in(left) && integer_in(right)) {
    return {calculate(*integer_in(left), numeric.at(relation), *integer_in(right)) == 1};
  }
  return unknown(node);
}

Truth Expander::matches(const std::string& text, const Json& pattern) {
  const std::string wanted = this->text(pattern);
  const bool is_glob = std::ranges::any_of(member(pattern, "Parts"), [](const Json& part) {
    return is(part, "Lit") && value_of(part).find_first_of("*?[") != std::string::npos;
  });
  if (is_glob && (wanted == "*" || !has_mark(text + wanted))) {
    return {fnmatch(wanted.c_str(), text.c_str(), 0) == 0};
  }
  return compare(text, "=", wanted, pattern);
}

Truth Expander::test(const Json& expression) {
  const Nesting nesting(depth_, script_, expression);
  const Json& left = member(expression, "X");
  const Json& right = member(expression, "Y");
  if (is(expression, "Word") || is(expression, "ParenTest")) {
    return is(expression, "Word") ? is_filled(text(expression)) : test(left);
  }
  const std::string_view operation = script_.operator_of(expression);
  if (operation == "&&" || operation == "||") {
    return (operation == "&&" ? both : either)(test(left), test(right));
  }
  if (operation == "!") {
    return test(left).negated();
  }
  if (right.is_null()) {
    return test({std::string(operation), text(left)}, expression);
  }
  if (operation == "=" || operation == "==" || operation == "!=") {
    const Truth equal = matches(text(left), right);
    return operation == "!=" ? equal.negated() : equal;
  }
  const auto operand = [&](const Json& word) { return operation == "=~" ? text(word) : arithmetic(word); };
  return compare(operand(left), operation, operand(right), expression);
}

Truth Expander::test(const Words& arguments, const Json& node) {
  const Nesting nesting(depth_, script_, node);
  for (const std::string_view joint : {"-o", "-a"}) {
    if (const auto at = std::ranges::find(arguments, joint); at != arguments.end() && arguments.size() > 2) {
      return (joint == "-o" ? either : both)(test(Words(arguments.begin(), at), node),
                                             test(Words(at + 1, arguments.end()), node));
    }
  }
  if (arguments.size() > 1 && arguments[0] == "!") {
    return test(Words(arguments.begin() + 1, arguments.end()), node).negated();
  }
  if (arguments.size() == 3) {
    return compare(arguments[0], arguments[1], arguments[2], node);
  }
  if (arguments.size() == 2 && (arguments[0] == "-n" || arguments[0] == "-z")) {
    return arguments[0] == "-n" ? is_filled(arguments[1]) : is_filled(arguments[1]).negated();
  }
  return arguments.size() < 2 ? is_filled(arguments.empty() ? "" : arguments[0]) : unknown(node);
}

}  // namespace lockstep::analysis::shell
