#include "report/finding.hpp"

#include <algorithm>
#include <array>

#include "base/printable.hpp"

namespace chanwatch {

namespace {

constexpr std::array<std::string_view, 16> names_of_kinds{"partial-deadlock",
                                                          "global-deadlock",
                                                          "send-on-closed",
                                                          "double-close",
                                                          "close-nil",
                                                          "unlock-of-unlocked",
                                                          "negative-waitgroup",
                                                          "unreceived-message",
                                                          "non-termination",
                                                          "stall",
                                                          "model-mismatch",
                                                          "retracted",
                                                          "protocol-violation",
                                                          "property-violation",
                                                          "pile-up",
                                                          "stranded"};

}  // namespace

std::string_view name_of(Kind kind) { return names_of_kinds.at(static_cast<std::size_t>(kind)); }

std::string_view name_of(Unproven::Standing standing) {
  constexpr std::array names{"suspect", "waiting", "idle", "server", "moving"};
  return names.at(static_cast<std::size_t>(standing));
}

std::vector<std::string_view> kind_names() { return {names_of_kinds.begin(), names_of_kinds.end()}; }

std::optional<Kind> kind_named(std::string_view name) {
  const auto known = std::ranges::find(names_of_kinds, name);
  return known == names_of_kinds.end() ? std::nullopt
                                       : std::optional(static_cast<Kind>(known - names_of_kinds.begin()));
}

bool is_channel_fault(Kind kind) { return kind >= Kind::SendOnClosed && kind <= Kind::CloseNil; }

std::string_view name_of(Certainty certainty) {
  static constexpr std::array names{"proven", "suspected", "possible"};
  return names.at(static_cast<std::size_t>(certainty));
}

std::string_view risk_of(Kind kind) {
  switch (kind) {
    case Kind::PartialDeadlock:
      return "a goroutine can block for ever";
    case Kind::Stranded:
      return "a goroutine can block until shutdown";
    case Kind::GlobalDeadlock:
      return "every goroutine can block for ever";
    case Kind::SendOnClosed:
      return "a send can panic on a closed channel";
    case Kind::DoubleClose:
      return "a channel can be closed twice";
    case Kind::CloseNil:
      return "a nil channel can be closed";
    case Kind::UnlockOfUnlocked:
      return "a mutex can be unlocked while it is not held";
    case Kind::NegativeWaitGroup:
      return "a WaitGroup's counter can go below zero";
    case Kind::UnreceivedMessage:
      return "a buffered message may never be received";
    case Kind::NonTermination:
      return "a loop that other goroutines wait for never ends";
    case Kind::ProtocolViolation:
      return "a role can leave its protocol";
    case Kind::PropertyViolation:
      return "a run breaks the property";
    default:
      return "seen in a running program";
  }
}

std::string headline(const Finding& finding) {
  if (finding.certainty == Certainty::Possible) {
    return std::string(risk_of(finding.kind));
  }
  std::string who = counted(finding.goroutines.size(), "goroutine");
  const bool proven = finding.certainty == Certainty::Proven;
  switch (finding.kind) {
    case Kind::PartialDeadlock:
      return who + (proven ? " will" : " may") + (is_lingering(finding) ? " stay idle for ever" : " never wake");
    case Kind::Stranded:
      return who + (!proven ? " may be" : finding.goroutines.size() == 1 ? " is" : " are") + " stuck until shutdown";
    case Kind::GlobalDeadlock:
      return proven ? "no goroutine will ever run again" : "no goroutine seems able to run again";
    case Kind::SendOnClosed:
      return who + " sent on a closed channel";
    case Kind::DoubleClose:
      return who + " closed a closed channel";
    case Kind::CloseNil:
      return who + " closed a nil channel";
    case Kind::Stall:
      return who + (finding.at_exit ? " had not ended at exit" : finding.proof == "dump" ? " waiting" : " waited long");
    case Kind::PileUp:
      return who + " have piled up";
    case Kind::ModelMismatch:
      return "the program did what its model forbids";
    case Kind::ProtocolViolation:
      return who + " left the protocol";
    case Kind::Retracted:
      return who + " woke after a proof of deadlock";
    default:
      return who;
  }
}

std::vector<std::string> address_texts(const std::vector<Address>& addresses) {
  std::vector<std::string> texts(addresses.size());
  std::ranges::transform(addresses, texts.begin(), [](Address address) { return fmt::format("{:#x}", address); });
  return texts;
}

bool is_deadlock(Kind kind) {
  return kind == Kind::PartialDeadlock || kind == Kind::GlobalDeadlock || kind == Kind::Stranded;
}

// `check` picks its findings before it reports them.
bool is_lingering(const Finding& finding) {
  return finding.certainty != Certainty::Possible && finding.persistence == "lingers";
}

bool is_counted(const Finding& finding, bool with_lingering) { return with_lingering || !is_lingering(finding); }

}  // namespace chanwatch
