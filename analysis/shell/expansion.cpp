#include "analysis/shell/expansion.hpp"

#include <fmt/core.h>

#include <charconv>

#include "common/errors.hpp"
#include "common/text.hpp"

namespace lockstep::analysis::shell {

namespace {

/// Inside double quotes, a backslash escapes only a few letters.
std::string unescaped(std::string_view text, bool quoted) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool escapes =
        text[at] == '\\' && at + 1 < text.size() &&
        (!quoted || std::string_view("$`\"\\\n").find(text[at + 1]) != std::string_view::npos);
    at += escapes ? 1 : 0;
    if (!escapes || text[at] != '\n') {
      plain += text[at];
    }
  }
  return plain;
}

}  // namespace

/// The fields of one word, as its parts add to them.
class Expander::Fields {
 public:
  explicit Fields(bool splits) : splits_(splits) {}

  void append(std::string_view text) {
    if (!is_open_) {
      words.emplace_back();
    }
    words.back() += text;
    size += text.size() + 1;
    is_open_ = true;
  }

  void append_unquoted(std::string_view text) {
    if (!splits_) {
      append(text);
      return;
    }
    for (const char& letter : text) {
      std::isspace(static_cast<unsigned char>(letter)) != 0 ? separate() : append({&letter, 1});
    }
  }

  void separate() { splits_ ? void(is_open_ = false) : append(" "); }

  Words words;
  size_t size = 0;

 private:
  bool splits_;
  bool is_open_ = false;
};

Words Expander::fields(const Json& word) {
  Fields fields(true);
  expand(member(word, "Parts"), false, fields);
  return std::move(fields.words);
}

std::string Expander::text(const Json& word) {
  Fields fields(false);
  expand(member(word, "Parts"), false, fields);
  return join(fields.words, "");
}

void Expander::expand(const Json& parts, bool quoted, Fields& fields) {
  for (const Json& part : parts) {
    const Nesting nesting(depth_, script_, part);
    if (is(part, "Lit")) {
      fields.append(unescaped(value_of(part), quoted));
    } else if (is(part, "SglQuoted")) {
      fields.append(value_of(part));
    } else if (is(part, "DblQuoted")) {
      part.contains("Parts") ? expand(part["Parts"], true, fields) : fields.append("");
    } else if (is(part, "ParamExp")) {
      const Words values = parameter(part);
      for (const std::string& value : values) {
        if (&value != &values.front()) {
          fields.separate();
        }
        quoted ? fields.append(value) : fields.append_unquoted(value);
      }
    } else {
      fields.append(is(part, "ArithmExp") ? arithmetic(member(part, "X")) : gap_for(part));
    }
    if (fields.size > limits::settings_bytes) {
      throw InputError(fmt::format("{}: a word grows beyond {} letters", script_.place_of(part),
                                   with_commas(limits::settings_bytes)));
    }
  }
}

/// The value before any operator is applied. It is empty if there is none.
Words Expander::look_up(const Json& part) {
  const std::string name = value_of(member(part, "Param"));
  const std::optional<std::int64_t> argument = integer_in(name);
  const bool of_arguments = argument > 0 || name == "*" || name == "#";
  const auto found = variables_.find(of_arguments ? "@" : name);
  const Words all = found != variables_.end() ? found->second : Words{};
  if (found == variables_.end()) {
    gaps_.left_to_caller.insert(of_arguments ? "$@" : "$" + name);
  }
  const std::string_view index = part.contains("Index") ? script_.text_of(part["Index"]) : name;
  if (index == "#" || (part.contains("Length") && (index == "@" || index == "*"))) {
    return {std::to_string(all.size())};
  }
  if (index == "@" || index == "*") {
    return index == "@" ? all : Words{join(all, " ")};
  }
  const std::optional<std::int64_t> position = part.contains("Index") ? integer_in(arithmetic(part["Index"]))
                                               : argument > 0         ? *argument - 1
                                                                      : 0;
  if (!position || *position < 0 || part.contains("Length")) {
    return {gap_for(part)};
  }
  return *position < std::ssize(all) ? Words{all[*position]} : Words{};
}

Words Expander::parameter(const Json& part) {
  const std::string name = value_of(member(part, "Param"));
  // What follows the name and the index, such as ":-8}".
  std::string_view rest =
      part.contains("Short")
          ? "}"
          : script_.text_from(member(part, part.contains("Index") ? "Index" : "Param"), "End");
  rest.remove_prefix(rest.starts_with(']') ? 1 : 0);
  const bool with_colon = rest.starts_with(':');
  rest.remove_prefix(with_colon ? 1 : 0);
  const char operation = rest.empty() ? ' ' : rest.front();
  if (part.contains("Excl") || std::string_view("}-=+?").find(operation) == std::string_view::npos) {
    return {gap_for(part)};
  }

  Words values = look_up(part);
  const bool is_missing = values.empty() || (with_colon && values.size() == 1 && gaps_.is_empty(values[0]));
  const Json& alternative = member(member(part, "Exp"), "Word");
  if (operation == '+') {
    return {is_missing ? "" : text(alternative)};
  }
  if (is_missing && (operation == '-' || operation == '=')) {
    values = {text(alternative)};
    if (operation == '=') {
      variables_[name] = values;
    }
  } else if (values.empty() && name != "@" && !(part.contains("Index") && variables_.contains(name))) {
    values = {gaps_.add(
        {fmt::format("${}, which the script does not set ({})", name, script_.place_of(part)), true})};
  }
  return values;
}

Truth Expander::unknown(const Json& node) const {
  return {std::nullopt, fmt::format("{} ({})", quote(script_.text_of(node)), script_.place_of(node))};
}

std::string Expander::gap_for(const Json& node) {
  return gaps_.add({unknown(node).cause});
}

Nesting::Nesting(int& depth, const Script& script, const Json& node) : depth_(depth) {
  // Each link of a chain such as a && b && c is a level.
  constexpr int deepest = 4 * limits::nesting;
  if (++depth_ > deepest) {
    throw InputError(
        fmt::format("{}: the script is nested more than {} deep", script.place_of(node), deepest));
  }
}

std::optional<std::int64_t> integer_in(std::string_view text) {
  text = trim(text);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace lockstep::analysis::shell
