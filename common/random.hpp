// Seeded random streams. Each purpose draws from its own, so that adding a draw in one place changes no
// other. The distributions are written out because those of <random> differ between standard libraries.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace lockstep {

/// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014): every input bit affects every output bit.
constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// A hash of an ordered pair.
constexpr std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  return mix(a * 0x9e3779b97f4a7c15 + mix(b + 0x632be59bd9b4e019));
}

/// A hash that is the same on every machine.
std::uint64_t hash_text(std::string_view text);

class Random {
 public:
  /// `index` tells apart the streams of one purpose, such as the trials of a run.
  Random(std::uint64_t seed, std::string_view purpose, std::uint64_t index = 0);

  std::uint64_t bits() { return mix(state_ += 0x9e3779b97f4a7c15); }
  /// In (0, 1).
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }
  /// In [0, count).
  int below(int count) { return static_cast<int>(uniform() * count); }
  /// Mean 0, standard deviation 1.
  double normal();
  double exponential(double mean);

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (int size = static_cast<int>(items.size()); size > 1; --size) {
      std::swap(items[size - 1], items[below(size)]);
    }
  }

 private:
  std::uint64_t state_;
};

}  // namespace lockstep
