#include "analysis/shell/state.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace lockstep::analysis::shell {

namespace {

/// Scripts build up their arguments by appending, so what both values start with is kept.
Words common_start(const Words& a, const Words& b, const std::string& cause, Gaps& gaps) {
  auto [in_a, in_b] = std::ranges::mismatch(a, b);
  Words common(a.begin(), in_a);
  Gap gap{cause, false, Words(in_a, a.end())};
  gap.candidates.insert(gap.candidates.end(), in_b, b.end());
  // Whatever the earlier gaps among them may stand for, this one may too.
  for (size_t index = 0, own = gap.candidates.size(); index < own; ++index) {
    if (const Gap* earlier = gaps.exactly(gap.candidates[index])) {
      gap.candidates.insert(gap.candidates.end(), earlier->candidates.begin(), earlier->candidates.end());
    }
  }
  std::ranges::sort(gap.candidates);
  gap.candidates.erase(std::unique(gap.candidates.begin(), gap.candidates.end()), gap.candidates.end());
  common.push_back(gaps.add(std::move(gap)));
  return common;
}

}  // namespace

State either_state(State a, State b, const std::string& cause, Gaps& gaps) {
  // The run that the user has did not leave the script here.
  if (a.flow == Flow::Exit || b.flow == Flow::Exit) {
    return a.flow == Flow::Exit ? b : a;
  }
  for (const auto& variable : b.variables) {
    a.variables.try_emplace(variable.first);
  }
  for (auto& [name, value] : a.variables) {
    const Words& other = b.variables[name];
    if (value != other && value.size() <= 1 && other.size() <= 1) {
      value = {join(common_start(words_of(join(value)), words_of(join(other)), cause, gaps), " ")};
    } else if (value != other) {
      value = common_start(value, other, cause, gaps);
    }
  }
  a.flow = std::min(a.flow, b.flow);
  return a;
}

}  // namespace lockstep::analysis::shell
