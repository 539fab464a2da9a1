// Reading an option's value so that a complaint about it names the option.
#pragma once

#include <string>

#include "common/errors.hpp"

namespace lockstep::cli {

template <class Parse>
auto option_value(const std::string& option, Parse parse) {
  try {
    return parse();
  } catch (const InputError& error) {
    throw InputError(option + ": " + error.what());
  }
}

}  // namespace lockstep::cli
