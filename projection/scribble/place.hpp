#pragma once

#include <memory>
#include <vector>

#include "base/error.hpp"
#include "report/finding.hpp"

// Multiparty protocols, as Scribble writes them. See docs/reference/scribble.md.
namespace chanwatch::protocol {

struct Source {
  std::string path;
  std::string text;  // With line feeds alone, and no byte-order mark.
  std::vector<std::size_t> line_starts;
};

std::shared_ptr<const Source> make_source(std::string path, std::string_view bytes);

struct Place {
  std::shared_ptr<const Source> source;
  std::size_t offset = 0;

  Position position() const;
  std::string text() const;                           // "file:line:column".
  std::string excerpt(std::string_view label) const;  // Its line, and a caret with the label.
};

struct Remark {
  Place place;
  std::string text;
};

// The verdict that a protocol is wrong. A plain Error says that there is no verdict.
class IllFormed : public Error {
 public:
  IllFormed(const Place& where, const std::string& why, std::vector<Remark> others = {})
      : Error(where.text() + ": " + why), place(where), reason(why), related(std::move(others)) {}

  std::string describe() const;  // For a terminal.

  Place place;
  std::string reason;
  std::vector<Remark> related;
  std::vector<Remark> run;  // That goes wrong, if one was found.
};

// Counts work that a short text can make vast, and throws Error at the limit.
class Effort {
 public:
  Effort(Place place, std::string task, std::size_t most)
      : place_(std::move(place)), task_(std::move(task)), left_(most) {}

  void spend(std::size_t amount = 1);

 private:
  Place place_;
  std::string task_;
  std::size_t left_;
};

}  // namespace chanwatch::protocol
