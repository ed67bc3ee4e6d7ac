#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Text that a person wrote, and how a message points into it.
namespace chanwatch::lex {

std::string_view without_byte_order_mark(std::string_view bytes);
std::string normalised(std::string_view bytes);  // Also with a line feed for each CRLF or CR.

inline bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }
std::size_t width_of(std::string_view text);  // In characters.
std::size_t column_of(std::string_view text, std::size_t offset);

// Two lines: the one that holds the offset, after its number, and a caret under the place.
std::string line_with_caret(std::string_view text, std::size_t offset, std::uint32_t line);

}  // namespace chanwatch::lex
