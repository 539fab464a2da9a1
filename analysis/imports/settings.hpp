// A framework's settings under its own names, from whichever kind of file gave them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/input/document.hpp"

namespace lockstep::analysis {

/// Thrown for a value that the files do not tell. It is no mistake, since --set can supply the fact.
struct Unknown {
  std::string reason;
  /// The scenario's key that it follows from, if that is the one to supply.
  std::string follows_from;
};

class FrameworkSettings {
 public:
  struct Entry {
    /// Numbers and lists may be spelled as text.
    Json value;
    /// "train.sh, line 7: --num-layers"
    std::string place;
    /// Why the value is not known, or empty.
    std::string unknown;
    /// What it means as a switch of a command line, whatever words follow it.
    std::optional<bool> as_switch;
    /// The cause of a gap that stands after it, and that holds further arguments if it is a switch.
    std::string followed_by;
  };

  explicit FrameworkSettings(std::string file) : file_(std::move(file)) {}
  /// Each value that is no object, by its dotted key.
  FrameworkSettings(std::string file, const Document& document);

  const std::string& file() const { return file_; }
  void put(const std::string& name, Entry entry) { entries_[name] = std::move(entry); }
  /// Gives `name` a value that follows from the file as a whole.
  void imply(const std::string& name, Json value) { put(name, {std::move(value), file_ + ": " + name}); }
  const std::map<std::string, Entry>& entries() const { return entries_; }

  /// Null if it is absent or null.
  const Entry* find(const std::string& name) const;
  bool has(const std::string& name) const { return find(name) != nullptr; }
  bool was_read(const std::string& name) const { return read_.contains(name); }
  bool was_read_as_switch(const std::string& name) const { return switches_.contains(name); }

  // These throw Unknown for a value that is not known, or is absent and has no default. They throw InputError
  // for one of the wrong kind.
  double number(const std::string& name, std::optional<double> usual = {}) const;
  int integer(const std::string& name, std::optional<int> usual = {}, int least = 1) const;
  bool flag(const std::string& name, bool usual = false) const;
  /// As it is written.
  std::string text(const std::string& name, const std::string& usual = "") const;
  /// In lower case, and without the prefix of a Python name such as "torch.float32".
  std::string word(const std::string& name, const std::string& usual = "") const;
  /// The items of a list, or the words of a text.
  std::vector<std::string> items(const std::string& name) const;
  /// What `meanings` makes of its word.
  Json choice(const std::string& name, const std::string& usual, const Json& meanings) const;

  /// Throws an InputError that gives its place and its value.
  [[noreturn]] void refuse(const std::string& name, const std::string& problem) const;

 private:
  void add_all(const Json& value, const std::string& key, const Document& document);
  /// Null if it is absent.
  const Json* known(const std::string& name) const;

  std::string file_;
  std::map<std::string, Entry> entries_;
  mutable std::set<std::string> read_;
  mutable std::set<std::string> switches_;
};

}  // namespace lockstep::analysis
