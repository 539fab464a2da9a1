// Where the items of a JSON list stand in its text, which the parsed value has forgotten.
#pragma once

#include <cstddef>
#include <string_view>

namespace lockstep {

/// The line on which an item starts. The list is the document's member `key`, or, if that is empty, the
/// document itself. `text` has passed parse_json. It is read from the top, so this is for messages.
size_t line_of_item(std::string_view text, std::string_view key, size_t item);

}  // namespace lockstep
