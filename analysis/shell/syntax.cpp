#include "analysis/shell/syntax.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/errors.hpp"
#include "common/process/subprocess.hpp"
#include "common/text.hpp"

namespace lockstep::analysis::shell {

Script::Script(std::string text, std::string name, bool has_lines)
    : text_(std::move(text)), name_(std::move(name)), has_lines_(has_lines) {
  const std::optional<ProgramOutput> output = run_filter({"shfmt", "-ln=bash", "--to-json"}, text_);
  if (!output) {
    throw RunError("reading a script needs the program shfmt, which parses it; install the package shfmt");
  }
  if (output->status == 0) {
    tree_ = Json::parse(output->out);
    return;
  }
  // A mistake is reported as "LINE:COLUMN: MESSAGE".
  const std::vector<std::string> parts = split(output->err.substr(0, output->err.find('\n')), ':');
  if (parts.size() < 3 || !parse_number(parts[0])) {
    throw InputError(
        fmt::format("{}: shfmt cannot parse the script, perhaps because it is nested too deeply", name_));
  }
  throw InputError(fmt::format("{}{}: this is not valid shell:{}", name_,
                               has_lines_ ? ", line " + parts[0] : "",
                               join({parts.begin() + 2, parts.end()}, ":")));
}

const Json& Script::statements() const {
  return member(tree_, "Stmts");
}

std::string Script::place_of(const Json& node) const {
  return has_lines_ ? fmt::format("{}, line {}", name_, member(member(node, "Pos"), "Line").dump()) : name_;
}

std::string_view Script::text_from(const Json& node, const char* position) const {
  const Json& offset = member(member(node, position), "Offset");
  return std::string_view(text_).substr(offset.is_null() ? text_.size()
                                                         : std::min(offset.get<size_t>(), text_.size()));
}

std::string_view Script::text_of(const Json& node) const {
  const std::string_view rest = text_from(node, "Pos");
  return rest.substr(0, rest.size() - text_from(node, "End").size());
}

std::string_view Script::operator_of(const Json& node) const {
  const std::string_view rest = text_from(node, "OpPos");
  const std::string_view after = node.contains("Post")
                                     ? text_from(node, "End")
                                     : text_from(member(node, node.contains("Y") ? "Y" : "X"), "Pos");
  const std::string_view between = rest.substr(0, rest.size() - after.size());
  return between.substr(0, between.find_first_of(" \t\n\\#"));
}

const Json& member(const Json& node, const char* name) {
  static const Json absent;
  const auto found = node.find(name);
  return found != node.end() ? *found : absent;
}

std::string value_of(const Json& node) {
  const Json& value = member(node, "Value");
  return value.is_string() ? value.get<std::string>() : "";
}

}  // namespace lockstep::analysis::shell
