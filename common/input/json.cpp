#include "common/input/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "common/errors.hpp"
#include "common/input/files.hpp"
#include "common/text.hpp"

namespace lockstep {

namespace {

size_t end_of_string(const std::string& text, size_t opening_quote) {
  size_t position = opening_quote + 1;
  while (position < text.size() && text[position] != '"') {
    position += text[position] == '\\' ? 2 : 1;
  }
  return position;
}

/// Replaces comments and trailing commas with spaces, so that every position stays what it was.
std::string without_extensions(std::string text) {
  size_t previous = 0;
  for (size_t position = 0; position < text.size(); ++position) {
    const char letter = text[position];
    const char next = text[position + 1];
    if (letter == '/' && (next == '/' || next == '*')) {
      const size_t end = next == '/' ? std::min(text.find('\n', position), text.size()) - 1
                                     : text.find("*/", position + 2) + 1;
      if (end < position) {
        return text;  // Never closed: the parser reports it.
      }
      std::fill(&text[position], &text[end] + 1, ' ');
      position = end;
    } else if (static_cast<unsigned char>(letter) > ' ') {
      if ((letter == '}' || letter == ']') && text[previous] == ',') {
        text[previous] = ' ';
      }
      previous = position;
      position = letter == '"' ? end_of_string(text, position) : position;
    }
  }
  return text;
}

/// Feeds the parser, and lets the builder see how far it has come.
struct Cursor {
  // NOLINTBEGIN(readability-identifier-naming)
  using difference_type = std::ptrdiff_t;
  using value_type = char;
  using pointer = const char*;
  using reference = const char&;
  using iterator_category = std::input_iterator_tag;
  // NOLINTEND(readability-identifier-naming)

  const char** position;

  reference operator*() const { return **position; }
  Cursor& operator++() {
    ++*position;
    return *this;
  }
  bool operator==(const Cursor& other) const { return *position == *other.position; }
};

/// Builds a value from the parser's events. The library's own builder keeps the last of two equal keys in
/// silence, and takes quadratic time on a large object.
class Builder : public nlohmann::json_sax<Json> {
 public:
  Builder(std::string_view text, const std::string& source) : text_(text), source_(source) {}

  Json parse() {
    plain_ = without_extensions(std::string(text_));
    position_ = plain_.data();
    const char* end = position_ + plain_.size();
    Json::sax_parse(Cursor{&position_}, Cursor{&end}, this);
    return std::move(result_);
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t&) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return open(); }
  bool start_array(size_t) override { return open(); }

  bool key(string_t& name) override {
    if (!open_.back().seen.insert(name).second) {
      refuse(fmt::format("duplicate key {}; keep only one", quote(name)));
    }
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  bool end_object() override {
    Container& container = open_.back();
    Json::object_t members;
    members.reserve(container.keys.size());
    for (size_t index = 0; index < container.keys.size(); ++index) {
      members.emplace_back(std::move(container.keys[index]), std::move(container.values[index]));
    }
    open_.pop_back();
    return add(std::move(members));
  }

  bool end_array() override {
    Json::array_t items = std::move(open_.back().values);
    open_.pop_back();
    return add(std::move(items));
  }

  bool parse_error(size_t, const std::string& token, const Json::exception& error) override {
    // The library's text is "[code] where - what; last read: 'token'; expected ...".
    std::string reason = error.what();
    const size_t dash = reason.find(" - ");
    reason.erase(0, dash == std::string::npos ? reason.find(' ') + 1 : dash + 3);
    const std::string echo = "'" + token + "'";
    if (const size_t start = reason.find(echo); start != std::string::npos && token.size() > 1) {
      reason.replace(start, echo.size(),
                     quote(trim(token.substr(token.size() - std::min<size_t>(20, token.size())))));
    }
    refuse("not valid JSON: " + (is_utf8(reason) ? reason : quote(reason)));
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    std::set<std::string> seen;
    Json::array_t values;
  };

  bool open() {
    if (open_.size() >= limits::nesting) {
      refuse(fmt::format("values are nested deeper than the limit of {}", limits::nesting));
    }
    open_.emplace_back();
    return true;
  }

  bool add(Json value) {
    (open_.empty() ? result_ : open_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  [[noreturn]] void refuse(const std::string& message) const {
    const std::string_view before =
        text_.substr(0, std::max<std::ptrdiff_t>(position_ - plain_.data() - 1, 0));
    const auto line = 1 + std::count(before.begin(), before.end(), '\n');
    const size_t column = before.size() - (before.rfind('\n') + 1) + 1;
    throw InputError(fmt::format("{}, line {}, column {}: {}", source_, line, column, message));
  }

  std::string_view text_;
  const std::string& source_;
  std::string plain_;
  const char* position_ = nullptr;
  std::vector<Container> open_;
  Json result_;
};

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

Json parse_json(std::string_view text, const std::string& source) {
  return Builder(text, source).parse();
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
