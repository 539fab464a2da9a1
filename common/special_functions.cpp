#include "common/special_functions.hpp"

#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/special_functions/lambert_w.hpp>
#include <numbers>

namespace lockstep {

double normal_quantile(double share) {
  return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * share);
}

double gamma_quantile(double shape, double share) {
  return boost::math::gamma_p_inv(shape, share) / shape;
}

double lambert_w(double z) {
  return boost::math::lambert_w0(z);
}

}  // namespace lockstep
