#include "common/random.hpp"

#include <cmath>
#include <numbers>

namespace lockstep {

std::uint64_t hash_text(std::string_view text) {
  std::uint64_t hash = text.size();
  for (const char letter : text) {
    hash = mix(hash, static_cast<unsigned char>(letter));
  }
  return hash;
}

Random::Random(std::uint64_t seed, std::string_view purpose, std::uint64_t index)
    : state_(mix(mix(seed, hash_text(purpose)), index)) {}

double Random::normal() {
  // Box and Muller's transform.
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

double Random::exponential(double mean) {
  return -mean * std::log(uniform());
}

}  // namespace lockstep
