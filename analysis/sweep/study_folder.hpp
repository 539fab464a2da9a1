// The folder of a sweep or a search. Its study.json says whose it is, and points/ has a file for each result.
#pragma once

#include <string>
#include <string_view>

#include "analysis/sweep/sweep.hpp"

namespace lockstep::analysis {

class StudyFolder {
 public:
  /// Creates the folder, or opens it if the same `command` made it for the same sweep, or for one with only
  /// some of its points. Throws InputError if it holds any other results.
  StudyFolder(std::string path, std::string_view command, const Sweep& sweep);

  static constexpr const char* study_file = "study.json";
  static constexpr const char* table_file = "results.csv";
  /// Relative to the folder: "points/00012.json".
  static std::string point_file(size_t point);

  std::string path_of(std::string_view file) const;
  bool has(std::string_view file) const;
  void remove(std::string_view file) const;
  /// Removes the files of points from `first` on, and the half-written ones of a process that was killed.
  void remove_points_from(size_t first) const;

 private:
  /// Moves the finished points to their places in the larger sweep.
  void extend_to(const Sweep& sweep, bool has_points) const;
  void check_is_free() const;

  std::string path_;
};

}  // namespace lockstep::analysis
