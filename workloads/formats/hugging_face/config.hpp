// Typed access to one object of a Hugging Face config. Null stands for an absent key, and a value of the
// wrong type throws an InputError that names the file and the key.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/input/json.hpp"

namespace lockstep::workloads {

class HuggingFaceConfig {
 public:
  /// A key that `object` lacks is looked up in `outer`. Both must outlive this.
  HuggingFaceConfig(const Json& object, std::string source, const HuggingFaceConfig* outer = nullptr);

  const Json* find(const char* key) const;

  std::optional<int> optional(const char* key) const;
  /// Without a default, the key is required.
  int count(const char* key, std::optional<int> by_default = std::nullopt) const;
  double number(const char* key, double by_default) const;
  bool flag(const char* key, bool by_default) const;
  std::string word(const char* key, const std::string& by_default) const;
  /// These two are empty if absent.
  const Json& list(const char* key) const;
  HuggingFaceConfig section(const char* key, const HuggingFaceConfig* outer = nullptr) const;
  /// Whether the list at `key` has that number in it.
  bool lists(const char* key, int number) const;

  /// `complaint` completes "KEY is VALUE, which ...".
  [[noreturn]] void refuse(const char* key, std::string_view complaint) const;
  /// For a valid value that a Model cannot express.
  [[noreturn]] void refuse_variant(const char* key) const;

 private:
  const Json* typed(const char* key, bool (*is_right)(const Json&), const char* expected) const;

  const Json& object_;
  std::string source_;
  const HuggingFaceConfig* outer_;
};

}  // namespace lockstep::workloads
