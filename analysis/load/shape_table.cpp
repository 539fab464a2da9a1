#include "analysis/load/shape_table.hpp"

#include <algorithm>
#include <bit>

namespace lockstep::analysis {
namespace {

constexpr int most_bits = 4;

/// How many of a number's low bits are not among its first `bits`.
int dropped_bits(std::int64_t number, int bits) {
  return std::max(0, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(number))) - bits);
}

}  // namespace

void ShapeTable::add(const Shape& shape, size_t offset, std::span<Seconds> sums) {
  Shape below{};
  Shape gap{};
  std::array<double, 3> beyond{};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    gap[axis] = std::int64_t{1} << dropped_bits(shape[axis], bits_[axis]);
    below[axis] = shape[axis] & -gap[axis];
    beyond[axis] = static_cast<double>(shape[axis] - below[axis]) / static_cast<double>(gap[axis]);
  }
  for (unsigned corner = 0; corner < 1U << shape.size(); ++corner) {
    Shape point = below;
    double weight = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool is_above = (corner >> axis & 1U) != 0;
      point[axis] += is_above ? gap[axis] : 0;
      weight *= is_above ? beyond[axis] : 1 - beyond[axis];
    }
    if (weight > 0) {
      const std::vector<Seconds>& times = at(point);
      for (size_t index = 0; index < sums.size(); ++index) {
        sums[index] += weight * times[offset + index];
      }
    }
  }
}

const std::vector<Seconds>& ShapeTable::at(const Shape& point) {
  // Each number as in floating point: its exponent in six bits, and its leading bits.
  std::uint32_t key = 0;
  for (const std::int64_t number : point) {
    const int exponent = dropped_bits(number, most_bits);
    key = (key << 6 | exponent) << most_bits | static_cast<std::uint32_t>(number >> exponent);
  }
  const auto known = points_.find(key);
  return (known != points_.end() ? known : points_.emplace(key, measure_(point)).first)->second;
}

}  // namespace lockstep::analysis
