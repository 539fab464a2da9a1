#include "common/names.hpp"

#include "common/errors.hpp"
#include "common/text.hpp"

namespace lockstep {

size_t choose(std::string_view name, const std::vector<std::string>& choices) {
  for (size_t index = 0; index < choices.size(); ++index) {
    if (same_name(name, choices[index])) {
      return index;
    }
  }
  throw InputError(quote(name) + " is not known; choose from " + join(choices));
}

}  // namespace lockstep
