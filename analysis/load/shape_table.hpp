// Times that are costly to find, on a grid of shapes that is filled in only where it is needed. Between the
// grid's points they are interpolated along straight lines.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "common/units.hpp"

namespace lockstep::analysis {

class ShapeTable {
 public:
  using Shape = std::array<std::int64_t, 3>;
  using Measure = std::function<std::vector<Seconds>(const Shape&)>;

  /// Along each axis, the grid has the numbers of at most so many significant bits, from 1 to 4. With 3, its
  /// points are at most a quarter apart.
  ShapeTable(std::array<int, 3> bits, Measure measure) : bits_(bits), measure_(std::move(measure)) {}

  /// Adds to each of `sums` one of the shape's times, from the one at `offset` on.
  void add(const Shape& shape, size_t offset, std::span<Seconds> sums);

 private:
  const std::vector<Seconds>& at(const Shape& point);

  std::array<int, 3> bits_;
  Measure measure_;
  std::unordered_map<std::uint32_t, std::vector<Seconds>> points_;
};

}  // namespace lockstep::analysis
