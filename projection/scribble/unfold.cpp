#include "projection/scribble/unfold.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "projection/scribble/sequence.hpp"

namespace chanwatch::protocol {
namespace {

using Id = Outline::Id;
using Sort = syntax::Statement::Sort;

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
