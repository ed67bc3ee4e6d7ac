#include "projection/conformance/participants.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "projection/conformance/binding.hpp"
#include "projection/conformance/verify.hpp"
#include "projection/synthesis/go_names.hpp"
#include "static/go/library.hpp"
#include "static/inference/call_graph.hpp"

namespace chanwatch::protocol {
namespace {

using role::InstanceId;
using role::Operation;

constexpr std::size_t most_roles = 64;

role::RoleMap::Roots roots_of(const std::vector<Participants::Member>& members) {
  role::RoleMap::Roots roots;
  std::ranges::transform(members, std::back_inserter(roots),
                         [](const auto& member) { return std::vector{member.root}; });
  return roots;
}

// The instances that use a channel of the program's own, or call one that does.
std::set<InstanceId> find_communicators(const role::Operations& operations) {
  std::vector<InstanceId> users;
  for (const Operation& operation : operations.all()) {
    users.insert(users.end(), operation.channels.empty() ? 0 : 1, operation.instance);
  }
  return operations.leading_to(std::move(users),
                               [](InstanceId, ir::CallMode mode) { return mode != ir::CallMode::Go; });
}

// A goroutine whose function only calls one that communicates is known by that one.
void add_entries(role::Operations& operations, const std::set<InstanceId>& communicators, InstanceId entry,
                 std::set<InstanceId>& entries) {
  for (std::set<InstanceId> passed; communicators.contains(entry) && passed.insert(entry).second;) {
    const alias::Instance& instance = operations.analysis().instances()[entry];
    std::vector<std::vector<InstanceId>> calls;
    for (const auto& [call, targets] : instance.calls) {
      std::vector<InstanceId> communicating;
      std::ranges::copy_if(targets->callees, std::back_inserter(communicating),
                           [&](InstanceId each) { return communicators.contains(each); });
      if (!communicating.empty() && operations.mode_of(entry, call) != ir::CallMode::Go) {
        calls.push_back(std::move(communicating));
      }
    }
    const bool is_own = instance.function != ir::none &&
                        operations.function_of(entry).kind == ir::FunctionKind::Source &&
                        operations.program().origin_of(operations.function_of(entry)) != ir::Origin::Standard;
    const bool is_wrapper =
        !is_own ||
        (operations.function_of(entry).parent != ir::none && operations.function_of(entry).blocks.size() <= 2) ||
        (instance.function == operations.program().main && operations.function_of(entry).blocks.size() == 1);
    const bool communicates = std::ranges::any_of(operations.all(), [&](const Operation& operation) {
      return operation.instance == entry && !operation.channels.empty();
    });
    const bool dispatches =
        calls.size() == 1 && calls.front().size() > 1 && operations.program().main != instance.function;
    if (is_own && !dispatches && (communicates || !is_wrapper || calls.size() != 1)) {
      entries.insert(entry);
      return;
    }
    if (calls.empty()) {
      return;
    }
    if (calls.size() > 1 || calls.front().size() > 1) {
      for (const std::vector<InstanceId>& callees : calls) {
        std::ranges::copy_if(callees, std::inserter(entries, entries.end()), [&](InstanceId callee) {
          return operations.function_of(callee).kind == ir::FunctionKind::Source &&
                 operations.program().origin_of(operations.function_of(callee)) != ir::Origin::Standard;
        });
      }
      return;
    }
    entry = calls.front().front();
  }
}

// By a go statement that may run more than once.
bool is_started_repeatedly(role::Operations& operations, inference::CallGraph& calls, InstanceId root) {
  const auto& instances = operations.analysis().instances();
  for (InstanceId caller = 0; caller < instances.size(); ++caller) {
    for (const auto& [call, targets] : instances[caller].calls) {
      const auto runs_it = [&](InstanceId callee) { return operations.called_from(callee, {}).contains(root); };
      if (operations.mode_of(caller, call) == ir::CallMode::Go && !calls.runs_at_most_once(caller, call) &&
          std::ranges::any_of(targets->callees, runs_it)) {
        return true;
      }
    }
  }
  return false;
}

// Scribble's words are ASCII.
Participants::Naming spelt_for_scribble(Participants::Naming naming, bool closes) {
  if (!has_only(naming.label, "")) {
    naming.go_name = naming.go_name.empty() ? naming.label : naming.go_name;
    std::ranges::replace_if(naming.label, [](char letter) { return !has_only({&letter, 1}, ""); }, 'x');
  }
  if (closes) {
    return {"close_" + naming.label, "", naming.go_name.empty() ? "" : "close(" + naming.go_name + ")"};
  }
  return naming;
}

std::string role_name(std::string function) {
  std::erase_if(function, [](char letter) { return letter == '(' || letter == '*' || letter == ')'; });
  function.erase(0, package_of(function).size() + 1);
  return has_only(function, ".-") ? function : "role";
}

}  // namespace

std::vector<Participants::Member> Participants::find(role::Operations& operations) {
  const std::set<InstanceId> communicators = find_communicators(operations);
  std::set<InstanceId> entries;
  add_entries(operations, communicators, alias::Analysis::Main, entries);
  const auto& instances = operations.analysis().instances();
  for (InstanceId caller = 0; caller < instances.size(); ++caller) {
    for (const auto& [call, targets] : instances[caller].calls) {
      for (const InstanceId callee : targets->callees) {
        if (operations.mode_of(caller, call) == ir::CallMode::Go) {
          add_entries(operations, communicators, callee, entries);
        }
      }
    }
  }
  if (entries.size() > most_roles) {
    throw Error(fmt::format("{} has {} kinds of goroutine that use channels, and a protocol has at most {} roles",
                            operations.program().name, entries.size(), most_roles),
                "choose those of one session with --role ROLE=FUNCTION");
  }
  std::vector<Member> members;
  std::ranges::transform(entries, std::back_inserter(members),
                         [&](InstanceId entry) { return Member{"", operations.function_of(entry).name, entry}; });
  const Participants all(operations, members);
  RoleSet communicating = 0;
  for (const Operation& operation : operations.all()) {
    communicating |= all.matters(operation) ? all.role_map().roles_of(operation) : 0;
  }
  GoScope names{};
  std::vector<Member> found;
  for (Role role = 0; role < members.size(); ++role) {
    if ((communicating & only(role)) != 0) {
      found.push_back({names.exported(role_name(members[role].function)), members[role].function, members[role].root});
    }
  }
  return found;
}

std::vector<Participants::Member> Participants::chosen(role::Operations& operations,
                                                       const std::vector<std::string>& assignments) {
  Contract contract{.protocol = "the protocol"};
  for (const std::string& assignment : assignments) {
    const std::string name = assignment.substr(0, assignment.find('='));
    if (name.empty() || std::isalpha(static_cast<unsigned char>(name.front())) == 0 || !has_only(name, "") ||
        contract.roles.size() == most_roles) {
      throw Error("--role " + assignment + " names no role", "write it as --role Seller=main.seller, 64 times at most");
    }
    contract.roles.push_back({name});
    bind_role(contract, assignment);
  }
  const role::RoleMap::Roots roots = find_roots(contract, operations);
  std::vector<Member> members;
  members.reserve(roots.size());
  for (Role role = 0; role < roots.size(); ++role) {
    members.push_back({contract.roles[role].name, contract.roles[role].function, roots[role].front()});
  }
  return members;
}

Participants::Participants(role::Operations& operations, std::vector<Member> members)
    : operations_(operations), members_(std::move(members)), role_map_(operations, roots_of(members_)) {}

// A close that no receiver can tell from a message is none.
bool Participants::matters(const Operation& operation) const {
  const RoleSet own = role_map_.roles_of(operation);
  const auto has_peer = [&](Action action) {
    const RoleSet peers = role_map_.doing(action, operation).roles;
    return own != 0 && peers != 0 && std::popcount(own | peers) > 1;
  };
  const bool close_is_seen =
      operations_.on(operation.channels, Action::Send).empty() ||
      std::ranges::any_of(operations_.on(operation.channels, Action::Receive), &Operation::tests_ok);
  return operation.action == Action::Receive
             ? has_peer(Action::Send) || (close_is_seen && has_peer(Action::Close))
             : has_peer(Action::Receive) && (operation.action == Action::Send || close_is_seen);
}

Participants::Naming Participants::name(const role::Move& move) const {
  const Operation& operation = *move.operation;
  const bool closes = move.kind == role::Move::Kind::Close || move.kind == role::Move::Kind::Closed;
  const std::string type =
      operations_.name_of_type(operation.is_dynamic && !carries_errors(operation) ? move.type : operation.element);
  const bool is_declared = type.find('.') != std::string::npos && stdlib::type_named(type) != stdlib::Type::Time;
  if (is_declared && !closes &&
      (operation.is_dynamic || type.starts_with("main.") || type.starts_with("*main.") ||
       type.find(operations_.program().name) != std::string::npos)) {
    return spelt_for_scribble({std::string(bare_name(type))}, false);
  }
  Naming naming{std::string(bare_name(operations_.name_of(operation.channels.front())))};
  if (naming.label.empty()) {
    const std::vector<const Operation*> readers = operations_.on(operation.channels, Action::Receive);
    naming.label = bare_name((readers.empty() ? &operation : readers.front())->subject);
    naming.go_name = naming.label == bare_name(operation.subject) ? "" : bare_name(operation.subject);
  }
  naming.label = naming.label.empty() ? "message" : naming.label;
  if (closes) {
    return spelt_for_scribble(naming, true);
  }
  const ir::Type& element = operations_.program().types[operation.element];
  naming.payload = element.kind == ir::TypeKind::Struct && element.fields.empty() ? ""
                   : bare_name(element.name).empty() || !has_only(bare_name(element.name), "")
                       ? "any"
                       : bare_name(element.name);
  return spelt_for_scribble(naming, false);
}

bool Participants::carries_errors(const Operation& operation) const {
  return operations_.name_of_type(operation.element) == "error";
}

std::string Participants::replicated_role() const {
  inference::CallGraph calls(operations_.analysis());
  for (const Operation& operation : operations_.all()) {
    if (!matters(operation)) {
      continue;
    }
    const Member& member = members_[std::countr_zero(role_map_.roles_of(operation))];
    const alias::HeapObject& channel = operations_.analysis().heap().object_at(operation.channels.front());
    if (channel.maker != alias::no_instance && calls.runs_at_most_once(channel.maker, channel.site) &&
        is_started_repeatedly(operations_, calls, member.root)) {
      return fmt::format(
          "any number of goroutines run {} on the one channel {}, and a protocol has a fixed set of roles",
          member.function, operation.subject);
    }
  }
  return {};
}

}  // namespace chanwatch::protocol
