// Colour refinement: the coarsest partition of a labelled graph in which the members of a class have the same
// colour, and the same number of edges of each label into each class.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "common/random.hpp"

namespace lockstep::sim {

/// A number as part of a colour or a label. It is rounded to 32 bits of precision, so that sums taken in
/// different orders count as equal.
inline std::uint64_t hash_of(double number) {
  constexpr int dropped_bits = 20;
  return (std::bit_cast<std::uint64_t>(number) + (1U << (dropped_bits - 1))) >> dropped_bits;
}

/// Where differences take more rounds than this to spread, refinement gives up. One crosses a pipeline stage
/// in at most two.
constexpr int most_refining_rounds = 600;

/// The colours of a set of vertices, which are compared by 64-bit hashes. Each kind of vertex in a graph has
/// one, and they take turns to hear of each other's, so the edges need never be listed.
class Colouring {
 public:
  explicit Colouring(std::vector<std::uint64_t> colours);

  std::uint64_t operator[](size_t vertex) const { return colours_[vertex]; }

  /// What a vertex hears does not depend on the order in which it is told.
  void tell(size_t vertex, std::uint64_t neighbours_colour, std::uint64_t label) {
    heard_[vertex] += mix(neighbours_colour ^ label);
  }

  /// Splits the classes by what their members have been told. Returns whether any has split.
  bool split();
  /// Gives each vertex a class of its own, which is always valid.
  void shatter();

  /// Numbered in the order of first members.
  const std::vector<int>& classes() const { return classes_; }

 private:
  std::vector<std::uint64_t> colours_;
  std::vector<std::uint64_t> heard_;
  std::vector<int> classes_;
  int count_ = 0;
};

}  // namespace lockstep::sim
