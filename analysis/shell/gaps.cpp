#include "analysis/shell/gaps.hpp"

#include <fmt/core.h>

#include <charconv>

namespace lockstep::analysis::shell {

namespace {

/// A mark is a gap's number between two of these.
constexpr char fence = '\x01';

}  // namespace

std::string Gaps::add(Gap gap) {
  gaps_.push_back(std::move(gap));
  return fmt::format("{0}{1}{0}", fence, gaps_.size() - 1);
}

const Gap* Gaps::in(std::string_view text) const {
  const size_t start = text.find(fence);
  if (start == std::string_view::npos || gaps_.empty()) {
    return nullptr;
  }
  size_t number = 0;
  std::from_chars(text.data() + start + 1, text.data() + text.size(), number);
  return &gaps_[std::min(number, gaps_.size() - 1)];
}

const Gap* Gaps::exactly(std::string_view text) const {
  return text.starts_with(fence) && text.find(fence, 1) == text.size() - 1 ? in(text) : nullptr;
}

bool Gaps::is_empty(std::string_view text) const {
  const Gap* gap = exactly(text);
  return text.empty() || (gap != nullptr && gap->is_unset);
}

bool has_mark(std::string_view text) {
  return text.find(fence) != std::string_view::npos;
}

}  // namespace lockstep::analysis::shell
