// The times that the keys of a whole run accept, in seconds. The upper limit is about three centuries.
#pragma once

#include "common/input/keys.hpp"

namespace lockstep::sim {

constexpr Range duration_range = between(0, 1e10);
/// Of something that recurs.
constexpr Range period_range = between(1e-3, 1e10);

}  // namespace lockstep::sim
