// Sizes, times and rates as distinct types, and their spelling in files and on screen.
#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace lockstep {

/// A number of base units (bytes, seconds, bytes per second). Mixing units does not compile.
template <class Unit>
struct Quantity {
  double value = 0;

  friend constexpr auto operator<=>(const Quantity&, const Quantity&) = default;
  friend constexpr Quantity operator+(Quantity a, Quantity b) { return {a.value + b.value}; }
  friend constexpr Quantity operator-(Quantity a, Quantity b) { return {a.value - b.value}; }
  friend constexpr Quantity operator*(Quantity a, double factor) { return {a.value * factor}; }
  friend constexpr Quantity operator*(double factor, Quantity a) { return a * factor; }
  friend constexpr Quantity operator/(Quantity a, double divisor) { return {a.value / divisor}; }
  friend constexpr double operator/(Quantity a, Quantity b) { return a.value / b.value; }
  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
};

using Bytes = Quantity<struct ByteUnit>;
using Seconds = Quantity<struct SecondUnit>;
/// Always per direction.
using ByteRate = Quantity<struct ByteRateUnit>;

constexpr Seconds operator/(Bytes size, ByteRate rate) {
  return {size.value / rate.value};
}
constexpr ByteRate operator/(Bytes size, Seconds time) {
  return {size.value / time.value};
}
constexpr Bytes operator*(ByteRate rate, Seconds time) {
  return {rate.value * time.value};
}

constexpr Seconds microsecond{1e-6};
constexpr Seconds minute{60};
constexpr Seconds hour{3600};
constexpr Seconds day{86400};
constexpr Bytes mebibyte{1 << 20};
constexpr Bytes gibibyte{1 << 30};
constexpr Bytes gigabyte{1e9};
constexpr ByteRate gigabyte_per_second{1e9};
constexpr ByteRate gigabit_per_second{1e9 / 8};

/// Read "80GB", "1 GiB", "400Gb/s", "400 Gbps" or "30min". They throw InputError for a bare number, and
/// for a unit that could mean bits or bytes, such as "gb/s".
Bytes parse_bytes(std::string_view text);
ByteRate parse_rate(std::string_view text);
Seconds parse_seconds(std::string_view text);

/// The shortest text that parses back to exactly the same value.
std::string exact(Bytes size);
std::string exact(ByteRate rate);
std::string exact(Seconds time);

/// Three significant figures, for people: "6.72 s", "65.3 GB".
std::string pretty(Bytes size);
std::string pretty(ByteRate rate);
std::string pretty(Seconds time);

}  // namespace lockstep
