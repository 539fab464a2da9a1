#include "analysis/version.hpp"

namespace lockstep::analysis {

const char* version() {
  return LOCKSTEP_VERSION;
}

}  // namespace lockstep::analysis
