// What the writers of the formats share.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "topology/exports/exports.hpp"

namespace lockstep::topology {

/// Gathers lines, and passes them on in large pieces.
class Lines {
 public:
  explicit Lines(const std::function<void(std::string_view)>& write, Progress progress = {})
      : write_(write), progress_(std::move(progress)) {}

  /// About how many are to come.
  void expect(size_t lines) { added_ = Meter(progress_, lines); }

  template <class... Values>
  void add(fmt::format_string<Values...> format, Values&&... values) {
    text_ += fmt::format(format, std::forward<Values>(values)...);
    text_ += '\n';
    added_.add();
    if (text_.size() > piece_bytes) {
      flush();
    }
  }

  void flush() { write_(std::exchange(text_, {})); }

 private:
  static constexpr size_t piece_bytes = 1 << 20;

  const std::function<void(std::string_view)>& write_;
  Progress progress_;
  Meter added_;
  std::string text_;
};

/// For an attribute in double quotes, or an element's text.
std::string xml_escaped(std::string_view text);

/// From each GPU to each NIC that it uses, at the NIC's rate. Routes leave these out, since they never limit.
std::vector<Cable> nic_attachments(const Network& network);

void write_dot(const Exported& exported, Lines& lines);
void write_graphml(const Exported& exported, Lines& lines);
void write_simgrid_xml(const Exported& exported, Lines& lines);

}  // namespace lockstep::topology
