#pragma once

#include "monitor/code_map.hpp"
#include "monitor/protocol/monitored_protocol.hpp"

namespace chanwatch {

// Tells which of a protocol's labels a channel operation has. The binary names types, and a model names channels.
class Labeller {
 public:
  struct Operation {
    Action action = Action::Send;  // Or Receive or Close.
    Pc pc;
    Pc made_at;  // Of its channel, if that was seen.
    std::uint64_t element_type = 0;
    std::optional<std::uint64_t> dynamic_type;  // On an interface channel. 0 if it is not known.

    auto operator<=>(const Operation&) const = default;
  };
  struct Reading {
    protocol::Labels labels;
    protocol::Contract::Closing closing;
    bool is_foreign = false;           // The standard library's own, or exempt.
    bool is_unnamed = false;           // It has no label, but its channel's name is not known.
    bool is_signal = false;            // It carries struct{}.
    bool is_of_own_interface = false;  // Its element type is one that is declared, unlike any or error.
    std::string text;
  };

  Labeller(const MonitoredProtocol& monitored, const CodeMap& code) : monitored_(monitored), code_(code) {}

  const Reading& read(const Operation& operation);
  void saw_make(Pc pc);
  // Without names, the labels that it may have had. One that has come as a type is taken always to.
  protocol::Labels guesses(const Reading& reading) const;

 private:
  using Names = std::set<std::pair<std::string_view, std::string_view>>;  // As made and as used.

  Reading work_out(const Operation& operation);
  Names channel_names(const Operation& operation) const;
  std::vector<ObjectId> objects_made_at(Pc pc) const;

  const MonitoredProtocol& monitored_;
  const CodeMap& code_;
  std::map<Operation, Reading> readings_;
  absl::flat_hash_map<Pc, std::size_t> makes_;  // How many others come before each on its line.
  absl::flat_hash_map<std::string, std::size_t> makes_by_line_;
  std::set<std::uint32_t> typed_;
};

}  // namespace chanwatch
