#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "projection/conformance/contract.hpp"

// Traces hold this form, so a field may be added but not changed.
namespace chanwatch::protocol {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Contract::Label, text, is_bare)

// Written out, since report/ gives a Position another form, and a program may have only one for a type.
void to_json(nlohmann::json& out, const Contract::Step& step) {
  out = {{"sends", step.sends}, {"peer", step.peer},
         {"label", step.label}, {"next", step.next},
         {"text", step.text},   {"position", {{"file", step.position.file}, {"line", step.position.line}}}};
}

void from_json(const nlohmann::json& in, Contract::Step& step) {
  step = {in.at("sends"), in.at("peer"), in.at("label"),
          in.at("next"),  in.at("text"), {in.at("position").at("file"), in.at("position").at("line")}};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Contract::State, role, may_end, steps)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Contract::Role, name, function, start)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Contract, protocol, roles, labels, states, mapped, folded)

namespace {

constexpr int deepest = 8;

bool is_whole(const Contract& contract) {
  const auto is_label = [&](std::uint32_t label) { return label < contract.labels.size(); };
  const auto is_state = [&](std::uint32_t state) { return state < contract.states.size(); };
  const auto has_labels = [&](const auto& name) { return std::ranges::all_of(name.second, is_label); };
  const auto is_step = [&](const Contract::Step& step) {
    return step.peer < contract.roles.size() && is_label(step.label) && is_state(step.next);
  };
  return contract.roles.size() <= 64 && std::ranges::all_of(contract.roles, is_state, &Contract::Role::start) &&
         std::ranges::all_of(contract.mapped, has_labels) && std::ranges::all_of(contract.folded, has_labels) &&
         std::ranges::all_of(contract.states, [&](const Contract::State& state) {
           return state.role < contract.roles.size() && std::ranges::all_of(state.steps, is_step);
         });
}

}  // namespace

std::string encode_contract(const Contract& contract) {
  return nlohmann::json(contract).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Contract decode_contract(std::string_view text, const std::string& where) {
  const auto damage = [&] {
    return Error("the protocol in " + where + " is damaged", "give it again, with --protocol and --role");
  };
  const auto refuse_depth = [&](int depth, auto&&...) { return depth <= deepest ? true : throw damage(); };
  try {
    auto contract = nlohmann::json::parse(text, refuse_depth).get<Contract>();
    return is_whole(contract) ? contract : throw damage();
  } catch (const nlohmann::json::exception&) {
    throw damage();
  }
}

}  // namespace chanwatch::protocol
