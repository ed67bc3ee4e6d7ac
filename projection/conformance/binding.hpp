#pragma once

#include "projection/conformance/contract.hpp"
#include "projection/scribble/protocol.hpp"

namespace chanwatch::protocol {

// State s of role r is state roles[r].start + s of the contract. No role has a function yet.
Contract contract_of(const Protocol& protocol);

// These take the user's words, and throw Error if the protocol has no place for them.
void bind_role(Contract& contract, const std::string& assignment);  // ROLE=FUNCTION
void map_label(Contract& contract, const std::string& assignment);  // LABEL=NAME
void exempt(Contract& contract, const std::string& name);           // A type or channel that is no message.

std::uint32_t label_of(const Contract& contract, const Message& message);

}  // namespace chanwatch::protocol
