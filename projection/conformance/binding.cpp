#include "projection/conformance/binding.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "projection/synthesis/go_api.hpp"

namespace chanwatch::protocol {
namespace {

void add_once(Labels& labels, std::uint32_t label) {
  if (std::ranges::count(labels, label) == 0) {
    labels.push_back(label);
  }
}

void name_labels(Contract& contract, const Protocol& protocol) {
  for (const Message& message : protocol.messages) {
    const std::uint32_t label = label_of(contract, message);
    if (label == contract.labels.size()) {
      contract.labels.push_back({message.label, true});
      add_once(contract.folded[folded_name(message.label)], label);
    }
    contract.labels[label].is_bare &= message.payload.empty();
  }
  const auto also_call = [&](const Message& message, std::string_view go) {
    contract.folded.try_emplace(folded_name(bare_name(go)), Labels{label_of(contract, message)});
  };
  for (const auto& [message, type] : go_message_names(protocol)) {
    also_call(protocol.messages[message], type);
  }
  for (const Message& message : protocol.messages) {
    if (message.is_signature && !message.payload.empty()) {
      const auto& declared = protocol.types[message.payload.front().type].declaration;
      also_call(message, declared && declared->schema == "go" ? declared->external : "");
    }
  }
}

// Plain channels need no connecting, so a connection with no message may be passed over.
bool may_be_silent(const Protocol& protocol, const Transition& transition) {
  return transition.verb == Verb::Disconnect ||
         (transition.verb == Verb::Connect && protocol.text_of(protocol.messages[transition.message]) == "()");
}

Contract::State state_of(const Contract& contract, const Protocol& protocol, Role role, State state) {
  Contract::State result{.role = role};
  std::set<State> seen{state};
  for (std::vector<State> work{state}; !work.empty();) {
    const Machine::Node& node = protocol.locals[role].states[work.back()];
    work.pop_back();
    result.may_end = result.may_end || node.may_end;
    for (const Transition& each : node.transitions) {
      if (each.verb != Verb::Disconnect) {
        result.steps.push_back(
            {each.from == role, each.peer_of(role), label_of(contract, protocol.messages[each.message]),
             contract.roles[role].start + each.next, protocol.text_of(each, role), each.place.position()});
      }
      if (may_be_silent(protocol, each) && seen.insert(each.next).second) {
        work.push_back(each.next);
      }
    }
  }
  return result;
}

std::pair<std::string, std::string> sides_of(const std::string& assignment, std::string_view option,
                                             std::string_view example) {
  const std::size_t sign = assignment.find('=');
  std::string value(absl::StripAsciiWhitespace(assignment.substr(std::min(sign, assignment.size() - 1) + 1)));
  if (sign == std::string::npos || value.empty()) {
    throw Error(fmt::format("{} {} needs a name on each side of =", option, assignment),
                fmt::format("write it as {} {}", option, example));
  }
  return {std::string(absl::StripAsciiWhitespace(assignment.substr(0, sign))), std::move(value)};
}

std::string key_of(const std::string& go, std::string_view option) {
  const bool closes = go.starts_with("close(") && go.ends_with(')');
  const std::string_view name = bare_name(closes ? std::string_view(go).substr(6, go.size() - 7) : go);
  if (name.empty()) {
    throw Error(fmt::format("{} cannot use {}", option, go),
                "give the name of a type or of a channel, or close(CHANNEL)");
  }
  return closes ? fmt::format("close({})", name) : std::string(name);
}

}  // namespace

std::uint32_t label_of(const Contract& contract, const Message& message) {
  return std::ranges::find(contract.labels, message.label, &Contract::Label::text) - contract.labels.begin();
}

Contract contract_of(const Protocol& protocol) {
  Contract contract{.protocol = protocol.name.text};
  name_labels(contract, protocol);
  for (Role role = 0; role < protocol.roles.size(); ++role) {
    contract.roles.push_back({protocol.roles[role], "", static_cast<std::uint32_t>(contract.states.size())});
    for (State state = 0; state < protocol.locals[role].states.size(); ++state) {
      contract.states.push_back(state_of(contract, protocol, role, state));
    }
  }
  return contract;
}

void bind_role(Contract& contract, const std::string& assignment) {
  auto [name, function] = sides_of(assignment, "--role", "Seller=main.seller");
  const auto role = std::ranges::find(contract.roles, name, &Contract::Role::name);
  if (role == contract.roles.end()) {
    throw Error(fmt::format("{} has no role {}", contract.protocol, name),
                "give --role " + contract.names_of(~RoleSet{0}));
  }
  if (!role->function.empty()) {
    throw Error(name + " is given two functions", "keep one --role for it");
  }
  if (function.find('.') == std::string::npos) {
    throw Error(fmt::format("--role {} names no package", assignment), fmt::format("write it as main.{}", function));
  }
  role->function = std::move(function);
}

void map_label(Contract& contract, const std::string& assignment) {
  const auto [text, go] = sides_of(assignment, "--label", "quote=Offer");
  const std::uint32_t label = label_of(contract, {text});
  if (label == contract.labels.size()) {
    throw Error(fmt::format("{} has no label {}", contract.protocol, text),
                "give --label " + contract.text_of(contract.all_labels()));
  }
  Labels& labels = contract.mapped[key_of(go, "--label")];
  add_once(labels, label);
  for (const Contract::State& state : contract.states) {
    std::set<std::uint32_t> meant;
    for (const Contract::Step& step : state.steps) {
      if (std::ranges::count(labels, step.label) != 0) {
        meant.insert(step.label);
      }
    }
    if (meant.size() > 1) {
      throw Error(fmt::format("{} would stand for {}, which {} must tell apart", go, contract.text_of(labels),
                              contract.roles[state.role].name),
                  "give each branch a type or a channel of its own");
    }
  }
}

void exempt(Contract& contract, const std::string& name) {
  if (!contract.mapped[key_of(name, "--not-message")].empty()) {
    throw Error(name + " has both --label and --not-message", "keep one of them");
  }
}

}  // namespace chanwatch::protocol
