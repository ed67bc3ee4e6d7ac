#pragma once

#include <string>
#include <string_view>

// What chanwatch says on standard error. Each function makes its text safe for a terminal.
namespace chanwatch::console {

void start_log(bool verbose);  // Of what chanwatch does, which only `verbose` shows.
bool wants_colour(int descriptor);

// While it lasts, what this thread says starts with `subject`.
class Context {
 public:
  explicit Context(const std::string& subject);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();
};

void error(std::string_view cause, std::string_view remedy);
void warning(std::string_view text);
void note(std::string_view text);

// On a terminal it is one line, which the next message replaces.
void progress(const std::string& stage);
void clear_progress();

}  // namespace chanwatch::console
