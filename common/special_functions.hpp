// Special functions from Boost.Math, whose headers are too slow to compile more than once.
#pragma once

namespace lockstep {

/// The value below which a standard normal variable lies with probability `share`, between 0 and 1.
double normal_quantile(double share);

/// The same for a gamma variable of this shape, and of mean 1.
double gamma_quantile(double shape, double share);

/// Lambert's W: the w of at least -1 for which w e^w = z. `z` is at least -1/e.
double lambert_w(double z);

}  // namespace lockstep
