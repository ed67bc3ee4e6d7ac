#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

// The lines of a Go traceback. A logger may have put anything before each, so they are recognised by their ends.
namespace chanwatch::dump {

struct Heading {  // goroutine 7 [chan send, 2 minutes]:
  std::uint64_t id = 0;
  std::string_view state;
  std::uint32_t minutes = 0;
};

struct Location {  // /src/main.go:12 +0x1d
  std::string_view file;
  std::uint32_t line = 0;
};

std::optional<Heading> as_heading(std::string_view line);
std::optional<std::string_view> as_call(std::string_view line);     // main.(*pool).work(0xc000010000)
std::optional<std::string_view> as_creator(std::string_view line);  // created by main.main in goroutine 1
std::optional<Location> as_location(std::string_view line);

// Gives each line, and each of those that a structured log has quoted, with the number of its line in the file.
// Throws Error on a line that is too long.
void for_each_line(std::istream& text, const std::string& name,
                   const std::function<void(std::string_view line, std::size_t number)>& take);

}  // namespace chanwatch::dump
