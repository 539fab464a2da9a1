// Slurm's hostlist expressions, which stand for many names: "srv[01-04,7],rack[1-2]_gpu[0-7]".
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::topology {

/// Commas or spaces separate names. A name may have several bracketed lists of numbers and ranges, the last
/// varying fastest; a range keeps the width of its first number. Throws InputError, without a place.
std::vector<std::string> expand_hostlist(std::string_view expression);

/// An expression that expands to these names, in this order.
std::string compress_hostlist(const std::vector<std::string>& names);

/// Orders names as people do: "node2" before "node10".
bool natural_less(std::string_view one, std::string_view other);

}  // namespace lockstep::topology
