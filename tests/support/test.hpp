// Catch2, as version 2 (Debian 12) or 3 (Debian 13), and the matchers that the tests share.
#pragma once

#include <string>

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#define LOCKSTEP_CONTAINS Catch::Matchers::ContainsSubstring
#else
#include <catch2/catch.hpp>
#define LOCKSTEP_CONTAINS Catch::Matchers::Contains
#endif

#include "common/errors.hpp"

namespace lockstep::test {

/// CHECK_THAT(actual, near(expected, 0.01)) passes within 1%.
inline auto near(double expected, double relative = 1e-9) {
  return Catch::Matchers::WithinRel(expected, relative);
}

inline auto contains(const std::string& text) {
  return LOCKSTEP_CONTAINS(text);
}

/// The message of the `Error` that `action` throws; empty if it throws none.
template <class Error = InputError, class Action>
std::string refusal(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace lockstep::test
