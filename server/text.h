// Users' text, as messages quote it.
#pragma once

#include <cstddef>

#include "absl/strings/string_view.h"

namespace loopwise {

// At most `bytes` of UTF-8 text, cut between two characters. Protobuf cannot parse a message with
// half a character in it.
inline absl::string_view Shortened(absl::string_view text, size_t bytes) {
  const auto continues_a_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  while (bytes > 0 && bytes < text.size() && continues_a_character(text[bytes])) --bytes;
  return text.substr(0, bytes);
}

}  // namespace loopwise
