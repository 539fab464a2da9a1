// A software profile's numbers one by one, for code that treats them all alike, as calibration does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "platforms/software.hpp"

namespace lockstep::platforms {

/// What a number describes. nccl-tests measure a site; steps measure the framework on top of it.
enum class Scope { Framework, Site };

struct NumberInfo {
  /// The key in a profile.
  std::string name;
  Scope scope = Scope::Framework;
  bool is_time = false;
  /// Larger values make a job faster, and its time is nearly linear in their reciprocals.
  bool is_efficiency = false;
  /// Above this an efficiency is not physical, so a fit stops there.
  double highest_efficiency = 1;
  /// What a profile that leaves the number out gets. Times are in seconds, here and below.
  double typical = 0;
  /// What the key accepts.
  Range range;
  /// Its effect does not grow with a step's micro-batches.
  bool once_a_step = false;
};

/// Every number; the functions below take a position in this list.
const std::vector<NumberInfo>& software_numbers();

double number_of(const Software& software, size_t number, Generation generation);

bool differs_by_generation(const Software& software, size_t number);

/// Sets a number on one generation and keeps it on the others. Generation::Other stands for all the
/// generations without a value of their own.
void set_number(Software& software, size_t number, Generation generation, double value);

/// Gives a number one value on every generation.
void set_number(Software& software, size_t number, double value);

}  // namespace lockstep::platforms
