#pragma once

#include <memory>

#include "collector/binary/go_binary.hpp"
#include "collector/recording/record.hpp"

namespace chanwatch {

// Reads a trace from front to back, in memory that does not grow with its length. It trusts nothing in it.
class Playback {
 public:
  // Reads up to the first facts. Throws Error unless it is a trace that can be read. Messages call it `name`.
  Playback(int descriptor, std::string name);
  ~Playback();

  const Opening& opening() const;
  const Symbols& symbols() const;  // Knows the addresses of every record that next() has given.
  bool lacks_symbols() const;      // Damage may have taken some.
  std::string take_model();        // A model file's bytes. Empty if the trace has none, or none that is whole.

  // The recorded executable, as far as a model needs it. These throw Error if that part is damaged.
  const GoBinary& binary();
  CodeMatch match(std::span<const std::uint8_t> fingerprint);

  // Throws Error on a record that is too large. After a Gap, events say that some were lost.
  std::optional<Record> next();
  std::vector<std::string> take_defects();  // What is damaged or missing, and where.

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chanwatch
