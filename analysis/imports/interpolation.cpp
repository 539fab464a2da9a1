#include "analysis/imports/interpolation.hpp"

#include <fmt/core.h>

#include <cmath>

#include "common/text.hpp"

namespace lockstep::analysis {

namespace {

class Interpolator {
 public:
  explicit Interpolator(const FrameworkSettings& settings) : settings_(settings) {}

  /// Throws Unknown.
  Json value_of(const std::string& key) {
    const Json& value = settings_.entries().at(key).value;
    if (value == "???") {
      throw Unknown{"is left to the command line"};
    }
    if (!value.is_string()) {
      return value;
    }
    std::string text = value.get<std::string>();
    // The last opening is an innermost one.
    for (size_t start = text.rfind("${"); start != std::string::npos; start = text.rfind("${", start)) {
      const size_t end = text.find('}', start);
      if (end == std::string::npos || --references_left_ < 0 || text.size() > longest_text) {
        throw Unknown{"has a reference that is not closed, or that leads in a circle"};
      }
      Json inner = evaluate(trim(std::string_view(text).substr(start + 2, end - start - 2)), key);
      if (start == 0 && end + 1 == text.size()) {
        return inner;
      }
      text.replace(start, end - start + 1, inner.is_string() ? inner.get<std::string>() : inner.dump());
    }
    return text;
  }

 private:
  static constexpr size_t longest_text = 4096;

  Json evaluate(std::string_view reference, const std::string& from) {
    if (const size_t colon = reference.find(':'); colon != std::string_view::npos) {
      return call(reference.substr(0, colon), split(reference.substr(colon + 1), ','));
    }
    // Each leading dot goes one level up from the value that refers.
    std::string outer = reference.starts_with('.') ? from : "";
    for (; reference.starts_with('.'); reference.remove_prefix(1)) {
      outer.erase(outer.find('.') == std::string::npos ? 0 : outer.rfind('.'));
    }
    std::string key = dotted(outer, reference);
    // NeMo's launcher mounts the file under this name.
    if (constexpr std::string_view mount = "training.";
        !settings_.entries().contains(key) && key.starts_with(mount)) {
      key.erase(0, mount.size());
    }
    if (!settings_.entries().contains(key)) {
      throw Unknown{fmt::format("refers to {}, which is not in the file", quote(key))};
    }
    return value_of(key);
  }

  /// The resolvers that NeMo and its launcher register.
  static Json call(std::string_view resolver, const std::vector<std::string>& arguments) {
    const std::optional<double> a = parse_number(trim(arguments.front()));
    const std::optional<double> b = parse_number(trim(arguments.back()));
    if (arguments.size() == 2 && a && b) {
      const std::map<std::string_view, double> results = {{"multiply", *a * *b},
                                                          {"sum", *a + *b},
                                                          {"add", *a + *b},
                                                          {"subtract", *a - *b},
                                                          {"int_div", std::floor(*a / *b)},
                                                          {"divide_floor", std::floor(*a / *b)},
                                                          {"divide_ceil", std::ceil(*a / *b)}};
      if (results.contains(resolver) && std::isfinite(results.at(resolver))) {
        return fmt::format("{}", results.at(resolver));
      }
    }
    throw Unknown{fmt::format("calls {}, which only running the framework could work out", quote(resolver))};
  }

  const FrameworkSettings& settings_;
  int references_left_ = limits::nesting;
};

}  // namespace

FrameworkSettings interpolated(const FrameworkSettings& settings) {
  FrameworkSettings result(settings.file());
  for (auto [key, entry] : settings.entries()) {
    try {
      entry.value = Interpolator(settings).value_of(key);
    } catch (const Unknown& why) {
      entry.unknown = why.reason;
    }
    result.put(key, std::move(entry));
  }
  return result;
}

}  // namespace lockstep::analysis
