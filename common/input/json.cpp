#include "common/input/json.hpp"

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "common/errors.hpp"
#include "common/input/document.hpp"
#include "common/input/files.hpp"
#include "common/input/json_lines.hpp"
#include "common/text.hpp"

namespace lockstep {

namespace {

/// Receives RapidJSON's events, and knows how far into the text they have come. Reading stops at the first
/// event that returns false.
template <class Derived>
class JsonEvents : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Derived> {
 public:
  explicit JsonEvents(std::string_view text) : text_(text), bytes_(text.data(), text.size()) {}

  rapidjson::ParseResult read() {
    constexpr unsigned flags = rapidjson::kParseCommentsFlag | rapidjson::kParseTrailingCommasFlag |
                               rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;
    rapidjson::EncodedInputStream<rapidjson::UTF8<>, rapidjson::MemoryStream> stream(bytes_);
    return rapidjson::Reader().Parse<flags>(stream, static_cast<Derived&>(*this));
  }

 protected:
  /// Of the last character of the event's token.
  size_t offset() const { return bytes_.Tell() - 1; }
  size_t line_at(size_t offset) const { return 1 + std::ranges::count(text_.substr(0, offset), '\n'); }

  std::string_view text_;

 private:
  rapidjson::MemoryStream bytes_;
};

/// RapidJSON's own words, except where they hide the cause.
const char* json_mistake(rapidjson::ParseErrorCode code, std::string_view rest) {
  if (code == rapidjson::kParseErrorStringEscapeInvalid && rest.find_first_of("\n\t") == 0) {
    return "A string lacks its closing quote, or holds a tab or a line break.";
  }
  return code == rapidjson::kParseErrorUnspecificSyntaxError ? "A comment is broken or never closed."
                                                             : rapidjson::GetParseError_En(code);
}

// NOLINTBEGIN(readability-identifier-naming): RapidJSON names the events.

class Builder : public JsonEvents<Builder> {
 public:
  Builder(std::string_view text, const std::string& source) : JsonEvents(text), source_(source) {}

  Json parse() {
    if (const rapidjson::ParseResult outcome = read(); outcome.IsError()) {
      const std::string_view rest = text_.substr(outcome.Offset(), 20);
      refuse(outcome.Offset(),
             fmt::format("not valid JSON at {}: {}",
                         rest.empty() ? "its end" : quote(rest.substr(0, rest.find('\n', 1))),
                         json_mistake(outcome.Code(), rest)));
    }
    return std::move(result_);
  }

  bool Null() { return add(nullptr); }
  bool Bool(bool value) { return add(value); }
  bool String(const char* letters, size_t size, bool) { return add(checked({letters, size})); }
  bool StartObject() { return open(); }
  bool StartArray() { return open(); }

  /// The library that writes our numbers converts them too, so that each comes back exactly. That is slow to
  /// start, so counts, which fill a trace, go a shorter way.
  bool RawNumber(const char* digits, size_t size, bool) {
    std::uint64_t count = 0;
    if (std::from_chars(digits, digits + size, count) == std::from_chars_result{digits + size, {}}) {
      return add(count);
    }
    // Python writes this, and some Hugging Face configs have it. As text, it is refused wherever a number is
    // read.
    if (const std::string_view word(digits, size); word.ends_with("Infinity")) {
      return add(word);
    }
    Json number = Json::parse(digits, digits + size, nullptr, false);
    if (number.is_discarded()) {
      refuse(offset(), fmt::format("not valid JSON: {} is too large, or no number", quote({digits, size})));
    }
    return add(std::move(number));
  }

  bool Key(const char* letters, size_t size, bool) {
    std::string name = checked({letters, size});
    if (!open_.back().seen.insert(name).second) {
      refuse(offset(), fmt::format("duplicate key {}; keep only one", quote(name)));
    }
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  /// Adding members one by one would take quadratic time on a large object.
  bool EndObject(size_t) {
    Container& container = open_.back();
    Json::object_t members;
    members.reserve(container.keys.size());
    for (size_t index = 0; index < container.keys.size(); ++index) {
      members.emplace_back(std::move(container.keys[index]), std::move(container.values[index]));
    }
    open_.pop_back();
    return add(std::move(members));
  }

  bool EndArray(size_t) {
    Json::array_t items = std::move(open_.back().values);
    open_.pop_back();
    return add(std::move(items));
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    std::set<std::string> seen;
    Json::array_t values;
  };

  std::string checked(std::string text) const {
    if (!is_utf8(text)) {
      refuse(offset(), fmt::format("not valid JSON: {} is not Unicode text", quote(text)));
    }
    return text;
  }

  bool open() {
    if (open_.size() >= limits::nesting) {
      refuse(offset(), fmt::format("values are nested deeper than the limit of {}", limits::nesting));
    }
    open_.emplace_back();
    return true;
  }

  bool add(Json value) {
    (open_.empty() ? result_ : open_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  [[noreturn]] void refuse(size_t place, const std::string& message) const {
    const size_t column = place - (text_.substr(0, place).rfind('\n') + 1) + 1;
    throw InputError(fmt::format("{}, line {}, column {}: {}", source_, line_at(place), column, message));
  }

  const std::string& source_;
  std::vector<Container> open_;
  Json result_;
};

/// Builds nothing, and so finds a document too large long before a Builder would.
class ValueCounter : public JsonEvents<ValueCounter> {
 public:
  ValueCounter(std::string_view text, std::int64_t most) : JsonEvents(text), left_(most) {}

  /// Nothing if the values are within the limit, or if another mistake comes first.
  std::optional<size_t> line_of_excess() {
    read();
    return left_ < 0 ? std::optional(line_at(offset())) : std::nullopt;
  }

  bool Default() { return --left_ >= 0; }
  bool StartObject() { return Default() && ++depth_ <= limits::nesting; }
  bool StartArray() { return StartObject(); }
  bool EndObject(size_t) { return --depth_ > 0; }
  bool EndArray(size_t size) { return EndObject(size); }
  static bool Key(const char*, size_t, bool) { return true; }

 private:
  std::int64_t left_;
  int depth_ = 0;
};

/// Stops at the first token of a list's item.
class ItemFinder : public JsonEvents<ItemFinder> {
 public:
  ItemFinder(std::string_view text, std::string_view key, size_t item)
      : JsonEvents(text), key_(key), items_before_(item), in_list_(key.empty()) {}

  size_t line() {
    read();
    return line_at(offset());
  }

  bool Default() { return !in_list_ || depth_ != (key_.empty() ? 1 : 2) || items_before_-- > 0; }
  bool StartObject() { return Default() && ++depth_ > 0; }
  bool StartArray() { return StartObject(); }
  bool EndObject(size_t) { return --depth_ > 0; }
  bool EndArray(size_t size) { return EndObject(size); }

  bool Key(const char* letters, size_t size, bool) {
    in_list_ = depth_ == 1 ? same_name({letters, size}, key_) : in_list_;
    return true;
  }

 private:
  std::string_view key_;
  size_t items_before_;
  bool in_list_;
  int depth_ = 0;
};

class KeyLines : public JsonEvents<KeyLines> {
 public:
  using JsonEvents::JsonEvents;

  std::map<std::string, int> find() && {
    read();
    return std::move(lines_);
  }

  bool StartObject() { return open(key_); }
  bool StartArray() { return open(key_ + "[]"); }
  bool EndArray(size_t size) { return EndObject(size); }

  bool EndObject(size_t) {
    key_ = outer_.back();
    outer_.pop_back();
    return true;
  }

  bool Key(const char* letters, size_t size, bool) {
    key_ = dotted(outer_.back(), {letters, size});
    line_ += static_cast<int>(std::ranges::count(text_.substr(counted_, offset() - counted_), '\n'));
    counted_ = offset();
    lines_.emplace(key_, line_);
    return true;
  }

 private:
  bool open(const std::string& key) {
    key_ = outer_.emplace_back(key);
    return true;
  }

  std::map<std::string, int> lines_;
  std::vector<std::string> outer_;
  std::string key_;
  size_t counted_ = 0;
  int line_ = 1;
};

// NOLINTEND(readability-identifier-naming)

void require_finite(const Json& value, const std::string& name) {
  if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    throw std::logic_error(fmt::format("the result's \"{}\" is not a finite number", name));
  }
  if (value.is_structured()) {
    for (auto item = value.begin(); item != value.end(); ++item) {
      require_finite(*item, value.is_object() ? item.key() : name);
    }
  }
}

}  // namespace

Json parse_json(std::string_view text, const std::string& source, std::int64_t most_values) {
  if (const auto line =
          std::ssize(text) > most_values ? ValueCounter(text, most_values).line_of_excess() : std::nullopt) {
    throw InputError(
        fmt::format("{}, line {}: it has more than the limit of {} values; is it the right file?", source,
                    *line, with_commas(static_cast<double>(most_values))));
  }
  return Builder(text, source).parse();
}

Document parse_json_document(std::string_view text, const std::string& source) {
  return {parse_json(text, source), KeyLines(text).find()};
}

size_t line_of_item(std::string_view text, std::string_view key, size_t item) {
  return ItemFinder(text, key, item).line();
}

Json read_json(const std::string& path, std::int64_t limit) {
  return parse_json(read_text(path, limit), path);
}

std::string json_text(const Json& value) {
  require_finite(value, "");
  return value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string brief(const Json& value) {
  if (value.is_string()) {
    return quote(value.get_ref<const std::string&>());
  }
  constexpr size_t longest = 60;
  const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

}  // namespace lockstep
