// What only running a script could tell. Each such gap stands in the script's text as a mark, which is
// copied, joined and split like any other letters, and so shows in every word that depends on it.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::analysis::shell {

struct Gap {
  /// Such as "the output of $(nproc) (train.sh, line 7)".
  std::string cause;
  /// It is a variable or an argument that the script leaves to its caller, who may leave it empty.
  bool is_unset = false;
  /// The words that it may stand for, if it comes from a branch that may or may not be taken.
  std::vector<std::string> candidates;
};

class Gaps {
 public:
  /// Returns its mark.
  std::string add(Gap gap);

  /// Of the text's first mark, or null.
  const Gap* in(std::string_view text) const;
  /// Null unless the text is one mark and nothing else.
  const Gap* exactly(std::string_view text) const;
  /// Whether the text is empty unless the script's caller sets something.
  bool is_empty(std::string_view text) const;

  /// The variables and arguments that the script reads and leaves to its caller.
  std::set<std::string> left_to_caller;

 private:
  std::vector<Gap> gaps_;
};

/// Whether the text has the control character that marks are made of. A script must not.
bool has_mark(std::string_view text);

}  // namespace lockstep::analysis::shell
