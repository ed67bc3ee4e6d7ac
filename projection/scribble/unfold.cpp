#include "projection/scribble/unfold.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>
#include <span>

namespace chanwatch::protocol {
namespace {

using syntax::Statement;
using Sort = syntax::Statement::Sort;

struct Summary {
  std::set<std::string_view> roles;
  std::vector<const Statement*> jumps;  // Each `continue` of a loop that is outside.
  bool may_end = true;
};

Summary summary_of(std::span<const Statement> statements) {
  Summary all;
  for (const Statement& statement : statements) {
    bool may_end = statement.blocks.empty() && statement.sort != Sort::Continue;
    for (const syntax::Name& role : statement.roles) {
      all.roles.insert(role.text);
    }
    if (statement.sort == Sort::Continue) {
      all.jumps.push_back(&statement);
    }
    for (const syntax::Block& block : statement.blocks) {
      Summary inner = summary_of(block);
      may_end = may_end || inner.may_end;
      all.roles.merge(inner.roles);
      std::ranges::copy_if(inner.jumps, std::back_inserter(all.jumps), [&](const Statement* jump) {
        return statement.sort != Sort::Rec || jump->name.text != statement.name.text;
      });
    }
    all.may_end = all.may_end && may_end;
  }
  return all;
}

// A block's statements in the order in which they are to be unfolded. Roles that have no part in an endless loop do not
// wait for it, so what they do after it comes before it. Throws IllFormed if a statement follows a `continue`.
std::vector<const Statement*> sequence_of(const syntax::Block& block) {
  std::vector<const Statement*> sequence;
  const Statement* endless = nullptr;
  for (std::span rest(block); !rest.empty(); rest = rest.subspan(1)) {
    const Summary first = summary_of(rest.first(1));
    if (!first.jumps.empty() && rest.size() > 1) {
      throw IllFormed(rest[1].place,
                      fmt::format("this would follow `continue {}`: only a last statement may recur",
                                  first.jumps.front()->name.text),
                      {{first.jumps.front()->place, "move it into the branches that do not lead here"}});
    }
    if (first.roles.empty() && first.jumps.empty()) {
      continue;  // A loop in which no role has a part.
    }
    if (!first.may_end && endless == nullptr) {
      const Summary later = summary_of(rest.subspan(1));
      if (later.may_end && later.jumps.empty() &&
          std::ranges::find_first_of(first.roles, later.roles) == first.roles.end()) {
        endless = &rest.front();
        continue;
      }
    }
    sequence.push_back(&rest.front());
  }
  if (endless != nullptr) {
    sequence.push_back(endless);
  }
  return sequence;
}

using Id = Outline::Id;

constexpr std::size_t most_steps = 20'000;
constexpr std::size_t most_fields = 1'000'000;
constexpr std::size_t deepest_unfolding = 300;

// A protocol with its roles and parameters filled in.
struct Instance {
  const Unit* unit = nullptr;
  const syntax::Protocol* protocol = nullptr;
  std::vector<Role> roles;
  std::vector<std::uint32_t> arguments;  // Each a type or a message.

  auto operator<=>(const Instance&) const = default;

  Role role(const syntax::Name& name) const {
    return roles[std::ranges::find(protocol->roles, name.text, &syntax::Name::text) - protocol->roles.begin()];
  }

  std::optional<std::uint32_t> argument(const syntax::Name& name) const {
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      if (protocol->parameters[index].name.text == name.text) {
        return arguments[index];
      }
    }
    return std::nullopt;
  }
};

// Builds backwards, so that each statement knows what follows it.
class Unfolder {
 public:
  Unfolder(const syntax::Protocol& root, Protocol& protocol)
      : protocol_(protocol),
        steps_(root.name.place, "unfold", most_steps),
        fields_(root.name.place, "unfold", most_fields) {}

  // The parameters of the root stand for themselves.
  Outline unfold(const Unit& unit, const syntax::Protocol& root) && {
    Instance instance{&unit, &root, std::vector<Role>(root.roles.size())};
    std::iota(instance.roles.begin(), instance.roles.end(), 0);
    for (const auto& [name, is_signature] : root.parameters) {
      instance.arguments.push_back(is_signature ? intern({name.text, {}, true}) : intern(name.text, nullptr));
    }
    outline_.start = call(instance, Outline::end, nullptr);
    return std::move(outline_);
  }

 private:
  struct Scope {
    const Instance& instance;
    std::vector<std::pair<std::string, Id>> loops;
  };

  std::uint32_t intern(const std::string& name, const syntax::Declaration* declaration) {
    const std::string& own = declaration == nullptr ? name : declaration->name.text;
    const auto [known, added] = types_.try_emplace({own, declaration}, protocol_.types.size());
    if (added) {
      protocol_.types.push_back({own, declaration == nullptr ? std::nullopt : std::optional(*declaration)});
    }
    return known->second;
  }

  // A field that its uses name differently has no name, as either would mislead.
  std::uint32_t intern(Message message) {
    std::vector<std::uint32_t> types;
    std::ranges::transform(message.payload, std::back_inserter(types), &Message::Field::type);
    fields_.spend(types.size());
    const auto [known, added] =
        messages_.try_emplace({message.label, types, message.is_signature}, protocol_.messages.size());
    if (added) {
      protocol_.messages.push_back(message);
    }
    for (std::size_t index = 0; index < types.size(); ++index) {
      if (const std::string& name = message.payload[index].name; !name.empty()) {
        std::set<std::string>& names = field_names_[{known->second, index}];
        names.insert(name);
        protocol_.messages[known->second].payload[index].name = names.size() == 1 ? name : "";
      }
    }
    return known->second;
  }

  std::uint32_t type_of(const syntax::Name& name, const Instance& in) {
    const std::optional<std::uint32_t> argument = in.argument(name);
    return argument ? *argument : intern(name.text, in.unit->declaration_named(name.text));
  }

  std::uint32_t message_of(const syntax::Message& written, const Instance& in) {
    Message message{written.label.text, {}, !written.payload};
    if (written.payload) {
      for (const syntax::Field& field : *written.payload) {
        message.payload.push_back({field.name, type_of(field.type, in)});
      }
    } else if (const std::optional<std::uint32_t> argument = in.argument(written.label)) {
      return *argument;
    } else if (const syntax::Declaration* declaration = in.unit->declaration_named(written.label.text)) {
      message = {declaration->name.text, {{"", intern(declaration->name.text, declaration)}}, true};
    }
    return intern(std::move(message));
  }

  Id add(Outline::Step step) {
    steps_.spend(1 + step.next.size() / 2);
    outline_.steps.push_back(std::move(step));
    return outline_.steps.size() - 1;
  }

  Id call(const Instance& instance, Id after, const syntax::Statement* statement) {
    if (const auto known = entries_.find({instance, after}); known != entries_.end()) {
      return known->second;
    }
    if (!active_.insert(instance).second) {
      throw IllFormed(statement->place, fmt::format("{} calls itself here, and more would follow: only a last "
                                                    "statement may recur",
                                                    instance.protocol->name.text));
    }
    const Id entry = entries_[{instance, after}] = add({});
    Scope scope{instance};
    const Id first = build(instance.protocol->body, after, scope);
    outline_.steps[entry].next = {first};
    outline_.steps[entry].end_of_body = outline_.steps.size();
    active_.erase(instance);
    return entry;
  }

  Id build_call(const syntax::Statement& statement, Id after, const Instance& in) {
    const Unit::Member called = in.unit->protocol_named(statement.name);
    Instance instance{called.unit, called.protocol};
    for (const syntax::Name& role : statement.roles) {
      instance.roles.push_back(in.role(role));
    }
    for (std::size_t index = 0; const syntax::Message& argument : statement.messages) {
      instance.arguments.push_back(called.protocol->parameters[index++].is_signature ? message_of(argument, in)
                                                                                     : type_of(argument.label, in));
    }
    return add({&statement, {call(instance, after, &statement)}});
  }

  // A multicast is one message after another.
  Id build_exchanges(const syntax::Statement& statement, Id after, const Instance& in) {
    if (statement.sort == Sort::Connect && !protocol_.is_explicit) {
      throw IllFormed(statement.place, "only an explicit protocol may connect: in any other, all start connected",
                      {{protocol_.name.place, "write `explicit global protocol` here"}});
    }
    Exchange exchange{statement.sort == Sort::Message   ? Verb::Send
                      : statement.sort == Sort::Connect ? Verb::Connect
                                                        : Verb::Disconnect,
                      in.role(statement.roles.front()), 0,
                      statement.messages.empty() ? 0 : message_of(statement.messages.front(), in)};
    for (std::size_t index = statement.roles.size() - 1; index > 0; --index) {
      exchange.to = in.role(statement.roles[index]);
      Exchange each = exchange;
      if (each.verb == Verb::Disconnect && each.to < each.from) {
        std::swap(each.from, each.to);
      }
      after = add({&statement, {after}, each});
    }
    return after;
  }

  Id build(const syntax::Statement& statement, Id after, Scope& scope) {
    switch (statement.sort) {
      case Sort::Choice: {
        Outline::Step step{.statement = &statement,
                           .chooser = scope.instance.role(statement.roles.front()),
                           .first_inside = static_cast<Id>(outline_.steps.size())};
        for (const syntax::Block& branch : statement.blocks) {
          step.next.push_back(build(branch, after, scope));
        }
        return add(std::move(step));
      }
      case Sort::Rec: {
        const Id head = scope.loops.emplace_back(statement.name.text, add({&statement})).second;
        const Id first = build(statement.blocks.front(), after, scope);
        outline_.steps[head].next = {first};
        outline_.steps[head].end_of_body = outline_.steps.size();
        scope.loops.pop_back();
        return head;
      }
      case Sort::Continue:
        return add({&statement, {std::find_if(scope.loops.rbegin(), scope.loops.rend(), [&](const auto& loop) {
                                   return loop.first == statement.name.text;
                                 })->second}});
      case Sort::Do:
        return build_call(statement, after, scope.instance);
      default:
        return build_exchanges(statement, after, scope.instance);
    }
  }

  Id build(const syntax::Block& block, Id after, Scope& scope) {
    if (++depth_ > deepest_unfolding) {
      throw Error(fmt::format("{}: blocks and calls are nested more than {} deep",
                              scope.instance.protocol->name.place.text(), deepest_unfolding),
                  "flatten them");
    }
    const std::vector<const syntax::Statement*> sequence = sequence_of(block);
    for (const syntax::Statement* statement : std::views::reverse(sequence)) {
      after = build(*statement, after, scope);
    }
    --depth_;
    return after;
  }

  Protocol& protocol_;
  Effort steps_;
  Effort fields_;
  Outline outline_;
  std::map<std::pair<std::string, const syntax::Declaration*>, std::uint32_t> types_;
  std::map<std::tuple<std::string, std::vector<std::uint32_t>, bool>, std::uint32_t> messages_;
  std::map<std::pair<Instance, Id>, Id> entries_;
  std::map<std::pair<std::uint32_t, std::size_t>, std::set<std::string>> field_names_;
  std::set<Instance> active_;
  std::size_t depth_ = 0;
};

}  // namespace

Outline unfold(const Unit& unit, const syntax::Protocol& root, Protocol& protocol) {
  return Unfolder(root, protocol).unfold(unit, root);
}

}  // namespace chanwatch::protocol
