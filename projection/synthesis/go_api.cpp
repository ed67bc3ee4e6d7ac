#include "projection/synthesis/go_api.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/printable.hpp"
#include "projection/synthesis/go_types.hpp"

namespace chanwatch::protocol {
namespace {

using Columns = std::vector<std::pair<std::string, std::string>>;

constexpr std::string_view runtime = R"(
// A turn is the right to take one step of one role.
type turn struct {{
	*session
	taken  *atomic.Uint64
	number uint64
}}

func (t turn) take(state string) turn {{
	if t.session == nil {{
		panic("{0}: this " + state + " came from no session")
	}}
	if !t.taken.CompareAndSwap(t.number, t.number+1) {{
		panic("{0}: this " + state + " has been used, and its role has moved on")
	}}
	t.number++
	return t
}}
)";

constexpr std::string_view resting = R"(
// rest notes that a role has ended, or waits for a connection that may never come.
func (s *session) rest() {
	if s.busy.Add(-1) == 0 {
		close(s.over)
	}
}
)";

std::string aligned(const Columns& rows) {
  std::size_t width = 0;
  for (const auto& [left, right] : rows) {
    width = std::max(width, left.size());
  }
  std::string text;
  for (const auto& [left, right] : rows) {
    text += fmt::format("\t{:{}} {}\n", left, width, right);
  }
  return text;
}

std::string struct_of(const Columns& fields) {
  return fields.empty() ? "struct{}" : "struct {\n" + aligned(fields) + "}";
}

// The method that puts a type in an interface. gofmt breaks a long one.
std::string marker(const std::string& type, const std::string& interface) {
  constexpr std::size_t longest = 90;
  const std::string head = fmt::format("func ({}) is{}()", type, interface);
  return head + (head.size() > longest ? " {\n}\n" : " {}\n");
}

class Generator {
 public:
  Generator(const Protocol& protocol, std::string package) : protocol_(protocol), package_(std::move(package)) {
    name_messages();
    GoScope fields{"busy", "over", "rest", "take", "taken", "number", "session"};
    for (Role role = 0; role < protocol.roles.size(); ++role) {
      const std::string base = camel_case(protocol.roles[role]);
      const std::string stem = base + (!base.empty() && std::isdigit(base.back()) != 0 ? "Step" : "");
      ends_.push_back(top_.exported(base + "End"));
      std::vector<std::string>& names = states_.emplace_back();
      for (const Machine::Node& node : protocol.locals[role].states) {
        names.push_back(node.transitions.empty() ? ends_.back()
                                                 : top_.exported(stem + std::to_string(names.size() + 1)));
        has_optional_roles_ = has_optional_roles_ || (node.may_end && !node.transitions.empty());
        for (const Transition& each : node.transitions) {
          if (each.verb != Verb::Disconnect && !channels_.contains({each.from, each.to})) {
            channels_[{each.from, each.to}] =
                fields.unexported(protocol.roles[each.from] + "_to_" + protocol.roles[each.to]);
          }
        }
      }
    }
  }

  std::string file(std::size_t capacity) {
    std::string body = sessions(capacity) + messages();
    for (Role role = 0; role < protocol_.roles.size(); ++role) {
      for (State state = 0; state < states_[role].size(); ++state) {
        body += methods(role, state);
      }
      body += fmt::format("\n// {0} shows that {1} has played its whole part.\ntype {0} struct{{ in{0} turn }}\n",
                          ends_[role], protocol_.roles[role]);
    }
    return fmt::format(R"({} from {}. DO NOT EDIT.

// Package {} implements the protocol {}.
//
// Each state of a role is a type, whose methods are the steps that the protocol allows there, and return the next
// state. A state may be used once: a second use panics.
package {}

import (
{})
{}{}{})",
                       generated_mark,
                       printable(std::filesystem::path(protocol_.name.place.source->path).filename().string()),
                       package_, protocol_.name.text, package_, types_.imports(), body, fmt::format(runtime, package_),
                       has_optional_roles_ ? resting : "");
  }

  std::map<std::uint32_t, std::string> message_names() const {
    std::map<std::uint32_t, std::string> names;
    for (const auto& [message, named] : messages_) {
      names[message] = named.name;
    }
    return names;
  }

 private:
  struct GoMessage {
    std::string name;
    Columns fields;
    std::vector<std::string> variables;
    std::size_t offset = 0;  // Of a use in the text.
  };

  void name_messages() {
    for (const Machine::Node& node : protocol_.global.states) {
      for (const Transition& transition : node.transitions) {
        if (transition.verb == Verb::Disconnect || messages_.contains(transition.message)) {
          continue;
        }
        const Message& message = protocol_.messages[transition.message];
        GoMessage& named = messages_[transition.message];
        named.offset = transition.place.offset;
        named.name = top_.exported(message.label.empty() ? "Unlabelled" : message.label);
        GoScope fields{named.name, "Next"};
        GoScope variables{"s", "t", "m"};
        for (const auto& [name, type] : message.payload) {
          const std::string wanted = !name.empty()                 ? name
                                     : message.payload.size() == 1 ? "value"
                                                                   : fmt::format("value{}", named.fields.size() + 1);
          named.fields.emplace_back(fields.exported(wanted), types_.text_of(type));
          named.variables.push_back(variables.unexported(wanted));
        }
      }
    }
  }

  std::string messages() const {
    std::string text =
        "\n// A Message is what the channels carry. Its type is its label.\ntype Message interface{ isMessage() }\n";
    std::vector<std::pair<std::uint32_t, GoMessage>> in_order(messages_.begin(), messages_.end());
    std::ranges::stable_sort(in_order, {}, [](const auto& each) { return each.second.offset; });
    for (const auto& [id, message] : in_order) {
      text += fmt::format("\n// {0} is the message {1}.\ntype {0} {2}\n\n{3}", message.name,
                          protocol_.text_of(protocol_.messages[id]), struct_of(message.fields),
                          marker(message.name, "Message"));
    }
    return text + types_.declarations();
  }

  std::string sessions(std::size_t capacity) const {
    Columns fields;
    std::string making;
    for (const auto& [pair, name] : channels_) {
      fields.emplace_back(name, "chan Message");
      making += fmt::format("\ts.{} = make(chan Message, {})\n", name, capacity);
    }
    if (has_optional_roles_) {
      fields.insert(fields.end(), {{"busy", "atomic.Int64"}, {"over", "chan struct{}"}});
      making += fmt::format("\ts.over = make(chan struct{{}})\n\ts.busy.Store({})\n",
                            std::ranges::count_if(protocol_.locals, [](const Machine& local) {
                              return !local.states.front().transitions.empty();
                            }));
    }
    GoScope variables{"sync", "running"};
    std::vector<std::string> types, firsts, parameters, starts;
    std::string goroutines;
    for (Role role = 0; role < protocol_.roles.size(); ++role) {
      const std::string& first = types.emplace_back(states_[role].front());
      const std::string function = variables.unexported(protocol_.roles[role]);
      firsts.push_back(first + "{turn{s, new(atomic.Uint64), 0}}");
      parameters.push_back(fmt::format("{} func({}) {}", function, first, ends_[role]));
      starts.push_back(variables.unexported(protocol_.roles[role] + "_start"));
      goroutines += fmt::format("\tgo func() {{\n\t\t{0}({1}).in{2}.take(\"{2}\")\n\t\trunning.Done()\n\t}}()\n",
                                function, starts.back(), ends_[role]);
    }
    return fmt::format(R"(
// Run plays one session, with a goroutine for each role, and returns when all have ended.
func Run({}) {{
	{} := NewSession()
	var running sync.WaitGroup
	running.Add({})
{}	running.Wait()
}}

// NewSession returns the first state of each role. Give each to a goroutine of its own.
func NewSession() ({}) {{
	s := new(session)
{}	return {}
}}

type session {}
)",
                       fmt::join(parameters, ", "), fmt::join(starts, ", "), starts.size(), goroutines,
                       fmt::join(types, ", "), making, fmt::join(firsts, ", "), struct_of(fields));
  }

  std::string method_name(Role role, const Machine::Node& node, const Transition& transition) const {
    const std::string peer = camel_case(protocol_.roles[transition.peer_of(role)]);
    if (transition.verb == Verb::Disconnect) {
      return "DisconnectFrom" + peer;
    }
    const bool sends = transition.from == role;
    const std::string label = camel_case(protocol_.messages[transition.message].label);
    const bool is_clear =
        !label.empty() && std::ranges::count(node.transitions, transition.message, &Transition::message) == 1;
    return (transition.verb == Verb::Send ? sends ? "Send" : "Receive"
            : sends                       ? "Connect"
                                          : "Accept") +
           label + (is_clear ? "" : (sends ? "To" : "From") + peer);
  }

  // The statement that counts a role out when this transition ends it.
  std::string ending(Role role, const Transition& transition, std::string_view indent) const {
    return has_optional_roles_ && states_[role][transition.next] == ends_[role] ? fmt::format("{}t.rest()\n", indent)
                                                                                : "";
  }

  std::string step(Role role, const std::string& state, const std::string& name, const Transition& transition) const {
    static const GoMessage none;
    const GoMessage& message = transition.verb == Verb::Disconnect ? none : messages_.at(transition.message);
    const std::string& next = states_[role][transition.next];
    std::vector<std::string> parameters, results, values;
    for (std::size_t index = 0; const auto& [field, type] : message.fields) {
      if (transition.from == role) {
        parameters.push_back(message.variables[index++] + " " + type);
      } else {
        results.push_back(type);
        values.push_back("m." + field);
      }
    }
    results.push_back(next);
    values.push_back(next + "{t}");
    std::string action;
    if (transition.verb != Verb::Disconnect) {
      const std::string& channel = channels_.at({transition.from, transition.to});
      action = transition.from == role
                   ? fmt::format("{}\tt.{} <- {}{{{}}}\n", rests(transition) ? "\tt.busy.Add(1)\n" : "", channel,
                                 message.name, fmt::join(message.variables, ", "))
                   : fmt::format("{}\t{} (<-t.{}).({})\n", rests(transition) ? "\tt.rest()\n" : "",
                                 message.fields.empty() ? "_ =" : "m :=", channel, message.name);
    }
    return fmt::format(
        "\n// {0} {1}.\nfunc (s {2}) {0}({3}) {4} {{\n\tt := s.in{2}.take(\"{2}\")\n{5}{6}\treturn {7}\n}}\n", name,
        protocol_.text_of(transition, role), state, fmt::join(parameters, ", "),
        results.size() == 1 ? next : fmt::format("({})", fmt::join(results, ", ")), action,
        ending(role, transition, "\t"), fmt::join(values, ", "));
  }

  // A role does not count as busy while it waits for a connection, so whoever connects counts it in again.
  bool rests(const Transition& transition) const { return has_optional_roles_ && transition.verb == Verb::Connect; }

  std::string branches(Role role, const std::string& state, const Machine::Node& node) {
    const Transition& first = node.transitions.front();
    const std::string choice = top_.exported(state + "Branch");
    const std::string indent(node.may_end ? 2 : 1, '\t');
    std::vector<std::string> names;
    std::string types, cases;
    const auto add_type = [&](const std::string& suffix, const std::string& comment, const std::string& fields) {
      const std::string& name = names.emplace_back(top_.exported(state + suffix));
      types += fmt::format("\n// {0} says that {1}.\ntype {0} struct {{\n{2}}}\n\n{3}", name, comment, fields,
                           marker(name, choice));
      return names.back();
    };
    for (const Transition& transition : node.transitions) {
      const std::string& message = messages_.at(transition.message).name;
      const std::string& next = states_[role][transition.next];
      const std::string type = add_type(message, protocol_.roles[role] + " " + protocol_.text_of(transition, role),
                                        fmt::format("\t{}\n\tNext {}\n", message, next));
      cases += fmt::format("{0}case {1}:\n{2}{0}\treturn {3}{{m, {4}{{t}}}}\n", indent, message,
                           ending(role, transition, indent + "\t"), type, next);
    }
    const std::string received = "<-t." + channels_.at({first.from, first.to});
    std::string body = fmt::format("{0}switch m := {1}.(type) {{\n{2}{0}}}\n", indent,
                                   node.may_end ? "m" : "(" + received + ")", cases);
    if (node.may_end) {
      body =
          fmt::format("\tselect {{\n\tcase m := {}:\n{}\tcase <-t.over:\n\t\treturn {}{{{}{{t}}}}\n\t}}\n", received,
                      body, add_type("Done", "no connection will come", "\tNext " + ends_[role] + "\n"), ends_[role]);
    }
    return fmt::format(R"(
// {0} returns the branch that {1} took, for a type switch.
func (s {2}) {0}() {3} {{
	t := s.in{2}.take("{2}")
{4}{5}	panic("{6}: {2} got a message that the protocol rules out")
}}

// {3} is one of {7}.
type {3} interface{{ is{3}() }}
{8})",
                       first.verb == Verb::Connect ? "Accept" : "Receive", protocol_.roles[first.from], state, choice,
                       rests(first) ? "\tt.rest()\n" : "", body, package_, fmt::join(names, ", "), types);
  }

  // The field's name keeps one state from being converted to another.
  std::string methods(Role role, State state) {
    const Machine::Node& node = protocol_.locals[role].states[state];
    if (node.transitions.empty()) {
      return {};
    }
    const std::string& name = states_[role][state];
    std::string text = fmt::format("\n// {0} is {1} state of {2}.\ntype {0} struct{{ in{0} turn }}\n", name,
                                   state == 0 ? "the first" : "a", protocol_.roles[role]);
    if (!node.transitions.front().is_begun_by(role) && (node.transitions.size() > 1 || node.may_end)) {
      return text + branches(role, name, node);
    }
    GoScope scope;
    for (const Transition& transition : node.transitions) {
      text += step(role, name, scope.exported(method_name(role, node, transition)), transition);
    }
    return text;
  }

  const Protocol& protocol_;
  std::string package_;
  GoScope top_{"Run", "NewSession", "Message", "Next", "session", "turn", "sync", "atomic", "new", "make", "panic"};
  GoTypes types_{protocol_, top_};
  std::map<std::uint32_t, GoMessage> messages_;
  std::vector<std::vector<std::string>> states_;  // By role and state.
  std::vector<std::string> ends_;
  std::map<std::pair<Role, Role>, std::string> channels_;
  bool has_optional_roles_ = false;
};

}  // namespace

std::string go_api(const Protocol& protocol, const std::string& package, std::size_t capacity) {
  return Generator(protocol, package).file(capacity);
}

std::map<std::uint32_t, std::string> go_message_names(const Protocol& protocol) {
  return Generator(protocol, "").message_names();
}

}  // namespace chanwatch::protocol
