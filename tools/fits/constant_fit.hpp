// What the programs that fit the model's constants share. Each prints its fit beside the constants in use,
// and exits with 1 if they differ.
#pragma once

#include <functional>
#include <vector>

namespace lockstep::fits {

struct Field {
  const char* name;
  /// In the struct that `predict` reads. It holds the value in use.
  double* value;
  /// Where the fit begins.
  double start;
  enum class Kind { Time, Efficiency, Share, Count } kind;
  /// It belongs to the data, and not to the model, so it is not compared.
  bool is_incidental = false;
};

/// `predict` gives the time of each of the `measured` rows under the fields' present values.
bool agrees_with_fit(const std::vector<Field>& fields, const std::vector<double>& measured,
                     const std::function<double(size_t)>& predict);

}  // namespace lockstep::fits
