// Where a script stands, and what two branches of it have in common.
#pragma once

#include <string>

#include "analysis/shell/expansion.hpp"

namespace lockstep::analysis::shell {

/// Anything but `Onward` skips statements, up to the construct that it names.
enum class Flow { Onward, Continue, Break, Return, Exit };

struct State {
  Variables variables;
  Flow flow = Flow::Onward;
};

/// The state after one of two branches, where `cause` decides which.
State either_state(State a, State b, const std::string& cause, Gaps& gaps);

}  // namespace lockstep::analysis::shell
