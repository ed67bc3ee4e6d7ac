#pragma once

#include <map>
#include <span>

#include "report/finding.hpp"

namespace chanwatch::protocol {

using RoleSet = std::uint64_t;
using Labels = std::vector<std::uint32_t>;

inline RoleSet only(std::uint32_t role) { return RoleSet{1} << role; }

// What Go calls a message. Any part may be empty.
struct GoNames {
  std::string_view dynamic_type;
  std::string_view element_type;
  std::string_view made_as;  // What the channel was first assigned to.
  std::string_view used_as;  // The expression in this operation.
};

// A protocol's endpoint automata, tied to Go functions and Go names. It is all that `verify` and the monitor need.
struct Contract {
  struct Label {
    std::string text;
    bool is_bare = false;  // It has no payload.
  };
  struct Step {
    bool sends = false;
    std::uint32_t peer = 0;
    std::uint32_t label = 0;
    std::uint32_t next = 0;
    std::string text;  // "sends quote(int) to Bob".
    Position position;
  };
  struct State {
    std::uint32_t role = 0;
    bool may_end = false;
    std::vector<Step> steps;  // With those that follow a connection which has no message.
  };
  struct Role {
    std::string name;
    std::string function;  // Empty if it is not held to the protocol.
    std::uint32_t start = 0;
  };
  // Closing a channel is a message if it has a label of its own. It may be one if its channel's label is bare.
  struct Closing {
    Labels labels;
    bool is_certain = false;
  };

  const Labels* labels_of(const GoNames& names) const;  // Null if nothing says. Empty if it is no message.
  Closing closing_of(const GoNames& names) const;
  RoleSet roles_of(std::string_view function) const;
  RoleSet bound_roles() const;  // The roles that have functions.
  bool is_bound(std::uint32_t role) const { return !roles[role].function.empty(); }
  bool is_left_to_others(bool sends, std::uint32_t label) const;  // A role with no function has such a step.
  Labels all_labels() const;
  std::string text_of(const Labels& some) const;
  std::string names_of(RoleSet some) const;

  // Fills in what every violation says. `states` are those that the role may have been in.
  void blame(Finding& finding, std::span<const std::uint32_t> states, std::string fault, std::string got) const;

  std::string protocol;
  std::vector<Role> roles;
  std::vector<Label> labels;
  std::vector<State> states;
  std::map<std::string, Labels, std::less<>> mapped;  // By the Go names that the user gave.
  std::map<std::string, Labels, std::less<>> folded;  // By name, in lower case and without underscores.
};

// "Quote" for "*shop.Quote[int]" and "quotes" for "s.quotes[0]". Empty for a call, or a type with no name.
std::string_view bare_name(std::string_view go);
std::string folded_name(std::string_view name);

// Whether the user's "shop.Seller.Serve" means the compiler's "example.com/shop.(*Seller).Serve".
bool names_function(std::string_view given, std::string_view function);

std::string encode_contract(const Contract& contract);
Contract decode_contract(std::string_view text, const std::string& where);  // Throws Error.

}  // namespace chanwatch::protocol
