// The version of the program and its library.
#pragma once

namespace lockstep::analysis {

const char* version();

}  // namespace lockstep::analysis
