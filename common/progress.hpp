// How slow work reports on its way.
#pragma once

#include <functional>
#include <utility>

namespace lockstep {

/// Told what fraction of the work is done.
using Progress = std::function<void(double)>;

/// For the piece of work that begins at the fraction `start` of the whole. It is empty if `whole` is.
inline Progress portion_of(Progress whole, double start, double width) {
  if (!whole) {
    return {};
  }
  return [whole = std::move(whole), start, width](double done) { whole(start + width * done); };
}

/// For one of `count` pieces that take about equally long.
inline Progress nth_portion_of(Progress whole, size_t index, size_t count) {
  const double width = 1 / static_cast<double>(count);
  return portion_of(std::move(whole), static_cast<double>(index) * width, width);
}

}  // namespace lockstep
