// A shell script's syntax tree, as shfmt gives it. The members of its nodes are those of the Go package
// mvdan.cc/sh/v3/syntax.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "common/input/json.hpp"

namespace lockstep::analysis::shell {

class Script {
 public:
  /// Throws an InputError with the line of a mistake in the syntax. `name` stands for the text in messages.
  /// Text that another script made, as for `eval`, has no lines of its own.
  Script(std::string text, std::string name, bool has_lines);

  const Json& statements() const;
  /// "train.sh, line 7"
  std::string place_of(const Json& node) const;
  std::string_view text_of(const Json& node) const;
  /// The text from one of a node's positions, such as "OpPos", on.
  std::string_view text_from(const Json& node, const char* position) const;
  /// The numbers that shfmt gives operators differ between its releases, so they are read from the text.
  std::string_view operator_of(const Json& node) const;

 private:
  std::string text_;
  std::string name_;
  bool has_lines_;
  Json tree_;
};

/// Null if the node lacks it, as it does every member that is empty or false.
const Json& member(const Json& node, const char* name);

inline bool is(const Json& node, std::string_view type) {
  return member(node, "Type") == type;
}

/// The text of a literal or a name.
std::string value_of(const Json& node);

}  // namespace lockstep::analysis::shell
