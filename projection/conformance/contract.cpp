#include "projection/conformance/contract.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "static/go/library.hpp"

namespace chanwatch::protocol {
namespace {

constexpr std::size_t most_expected = 8;

const Labels* find(const std::map<std::string, Labels, std::less<>>& names, std::string_view name) {
  const auto found = name.empty() ? names.end() : names.find(name);
  return found == names.end() ? nullptr : &found->second;
}

std::string plain_function(std::string_view function) {
  return absl::StrReplaceAll(without_type_arguments(function), {{"(*", ""}, {"(", ""}, {")", ""}, {"%2e", "."}});
}

}  // namespace

std::string_view bare_name(std::string_view go) {
  go = go.substr(0, go.find('['));
  if (go.ends_with(')') || go.find_first_of(" {") != std::string_view::npos || go == "map") {
    return {};
  }
  return go.substr(go.find_last_of(".*") + 1);
}

std::string folded_name(std::string_view name) {
  return absl::AsciiStrToLower(absl::StrReplaceAll(std::string(name), {{"_", ""}}));
}

bool names_function(std::string_view given, std::string_view function) {
  const std::string_view last = given.substr(given.rfind('.') + 1);
  if (given.empty() || function.find(last) == std::string_view::npos) {
    return false;
  }
  const std::string wanted = plain_function(given);
  const std::string whole = plain_function(function);
  return whole == wanted || whole.ends_with("/" + wanted);
}

const Labels* Contract::labels_of(const GoNames& names) const {
  for (const std::string_view name : {names.made_as, names.used_as, names.dynamic_type, names.element_type}) {
    if (const Labels* found = find(mapped, bare_name(name))) {
      return found;
    }
  }
  // A timer's channel is no message, even where a label is called time.
  for (const std::string_view name : {names.dynamic_type, names.element_type, names.made_as, names.used_as}) {
    const bool is_time = stdlib::type_named(name) == stdlib::Type::Time;
    if (const Labels* found = is_time ? nullptr : find(folded, folded_name(bare_name(name)))) {
      return found;
    }
  }
  return nullptr;
}

Contract::Closing Contract::closing_of(const GoNames& names) const {
  for (const std::string_view name : {bare_name(names.made_as), bare_name(names.used_as)}) {
    for (const Labels* found :
         {find(mapped, fmt::format("close({})", name)), find(folded, "close" + folded_name(name))}) {
      if (found != nullptr && !name.empty()) {
        return {*found, true};
      }
    }
  }
  Closing closing;
  if (const Labels* own = labels_of(names)) {
    std::ranges::copy_if(*own, std::back_inserter(closing.labels), [&](auto label) { return labels[label].is_bare; });
  }
  return closing;
}

RoleSet Contract::roles_of(std::string_view function) const {
  RoleSet found = 0;
  for (std::uint32_t role = 0; role < roles.size(); ++role) {
    found |= names_function(roles[role].function, function) ? only(role) : 0;
  }
  return found;
}

RoleSet Contract::bound_roles() const {
  RoleSet found = 0;
  for (std::uint32_t role = 0; role < roles.size(); ++role) {
    found |= roles[role].function.empty() ? 0 : only(role);
  }
  return found;
}

bool Contract::is_left_to_others(bool sends, std::uint32_t label) const {
  return std::ranges::any_of(states, [&](const State& state) {
    return roles[state.role].function.empty() && std::ranges::any_of(state.steps, [&](const Step& step) {
             return step.sends == sends && step.label == label;
           });
  });
}

Labels Contract::all_labels() const {
  Labels all(labels.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::string Contract::text_of(const Labels& some) const {
  std::vector<std::string> texts;
  std::ranges::transform(some, std::back_inserter(texts),
                         [&](auto label) { return labels[label].text.empty() ? "()" : labels[label].text; });
  return fmt::to_string(fmt::join(texts, " or "));
}

std::string Contract::names_of(RoleSet some) const {
  std::vector<std::string> names;
  for (std::uint32_t role = 0; role < roles.size(); ++role) {
    if ((some & only(role)) != 0) {
      names.push_back(roles[role].name);
    }
  }
  return fmt::to_string(fmt::join(names, " or "));
}

void Contract::blame(Finding& finding, std::span<const std::uint32_t> possible, std::string fault,
                     std::string got) const {
  Breach breach{.protocol = protocol, .fault = std::move(fault), .got = std::move(got)};
  const auto expect = [&](const std::string& text) {
    const bool is_new = std::ranges::count(breach.expected, text) == 0 && breach.expected.size() < most_expected;
    if (is_new) {
      breach.expected.push_back(text);
    }
    return is_new;
  };
  RoleSet at_fault = 0;
  for (const std::uint32_t state : possible) {
    at_fault |= only(states[state].role);
    for (const Step& step : states[state].steps) {
      if (expect(step.text)) {
        finding.related.push_back(
            {"expected", step.position, "expected: " + roles[states[state].role].name + " " + step.text});
      }
    }
    if (states[state].may_end) {
      expect("ends");
    }
  }
  breach.role = names_of(at_fault);
  finding.kind = Kind::ProtocolViolation;
  finding.message = fmt::format("{} {}, where {} says that it {}", breach.role, breach.got, protocol,
                                fmt::join(breach.expected, " or "));
  finding.breach = std::move(breach);
}

}  // namespace chanwatch::protocol
