// The values of a script's words, arithmetic and tests, as far as its variables tell them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/shell/gaps.hpp"
#include "analysis/shell/syntax.hpp"

namespace lockstep::analysis::shell {

using Words = std::vector<std::string>;
/// A plain variable is an array of one. The arguments of the script or function are the array "@".
using Variables = std::map<std::string, Words>;

/// Whether a command succeeds.
struct Truth {
  /// Nothing if it depends on `cause`, which is worded as a gap's.
  std::optional<bool> value;
  std::string cause;

  Truth negated() const { return {value ? std::optional(!*value) : std::nullopt, cause}; }
};

class Expander {
 public:
  /// Expansions such as ${NAME:=VALUE} and $((NAME++)) change `variables`.
  Expander(const Script& script, Variables& variables, Gaps& gaps)
      : script_(script), variables_(variables), gaps_(gaps) {}

  /// A word as a command gets it, split where it is not quoted.
  Words fields(const Json& word);
  /// A word as an assignment takes it.
  std::string text(const Json& word);
  /// An integer in decimal, or a mark.
  std::string arithmetic(const Json& expression);
  /// Of the inside of [[ ]].
  Truth test(const Json& expression);
  /// Of the arguments of `test` or `[`, which `node` calls.
  Truth test(const Words& arguments, const Json& node);
  Truth matches(const std::string& text, const Json& pattern);
  /// That of a node which would have to be run.
  Truth unknown(const Json& node) const;

 private:
  class Fields;

  void expand(const Json& parts, bool quoted, Fields& fields);
  Words parameter(const Json& part);
  Words look_up(const Json& part);
  std::string gap_for(const Json& node);
  std::string assigned(const Json& target, const std::string& value);
  Truth compare(const std::string& left, std::string_view relation, const std::string& right,
                const Json& node);
  Truth is_filled(const std::string& text) const;

  const Script& script_;
  Variables& variables_;
  Gaps& gaps_;
  int depth_ = 0;
};

/// Counts one level of nesting while it lives. Throws InputError past the limit.
class Nesting {
 public:
  Nesting(int& depth, const Script& script, const Json& node);
  Nesting(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

/// The integer that the text spells in decimal, if it does.
std::optional<std::int64_t> integer_in(std::string_view text);

}  // namespace lockstep::analysis::shell
