#pragma once

#include <cstdint>
#include <string_view>

inline constexpr auto npos = std::string_view::npos;

// The lines that Go prints. A logger may have put anything before each, so they are recognised by their ends.
namespace chanwatch::dump {

struct Line {
  enum class Kind : std::uint8_t {
    Other,
    Heading,       // goroutine 7 [chan send, 2 minutes]:
    Call,          // main.(*pool).work(0xc000010000)
    Creator,       // created by main.main in goroutine 1
    Location,      // /src/main.go:12 +0x1d
    Elision,       // ...3 frames elided...
    Ancestor,      // [originating from goroutine 1]:
    Asleep,        // fatal error: all goroutines are asleep - deadlock!
    Signal,        // SIGQUIT: quit
    Thread,        // -----
    Registers,     // rflags 0x246
    Profile,       // goroutine profile: total 11
    OtherProfile,  // heap profile: 0: 0 [0: 0] @ heap/1048576
    Sample,        // 5 @ 0x47d92e 0x4158ee
    SampleFrame,   // # 0x4dc33b main.work+0x1b /src/main.go:17
    Loss,          // The logger has dropped text here.
    Wrapped,       // It has a heading, amid text that cannot be taken off.
  };

  Kind kind = Kind::Other;
  std::string_view prefix;  // The logger's.
  std::string_view name;    // A function, a state or a profile. Of a sample, its addresses.
  std::string_view file;
  std::uint64_t number = 0;  // A goroutine's id, a count of goroutines, a code address, or a receiver's address.
  std::uint32_t line = 0;
  std::uint32_t minutes = 0;
  bool inlined = false;     // Call.
  bool indented = false;    // Location.
  bool has_offset = false;  // Location.
};

Line parse_line(std::string_view text);

}  // namespace chanwatch::dump
