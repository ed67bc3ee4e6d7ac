#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/printable.hpp"
#include "report/text.hpp"

// What the terminal says of waits that need have no proof.
namespace chanwatch {
namespace {

using Standing = Unproven::Standing;

constexpr std::size_t listed_chains = 3;
constexpr std::size_t listed_suspects = 5;
constexpr std::size_t listed_groups = 3;  // Unless there are more suspects.
constexpr std::size_t listed_frames = 6;
constexpr std::size_t callers_on_a_line = 3;
constexpr std::size_t listed_places = 3;
constexpr double shortest_trend_seconds = 0.5;  // Over less, a change in a count is only jitter.

std::string age_text(std::optional<std::uint64_t> waited) {
  const double seconds = static_cast<double>(waited.value_or(0)) / 1e9;
  return seconds < 1      ? ""
         : seconds < 120  ? fmt::format(", for at least {:.0f} s", std::floor(seconds))
         : seconds < 7200 ? fmt::format(", for at least {:.0f} min", std::floor(seconds / 60))
                          : fmt::format(", for at least {:.0f} h", std::floor(seconds / 3600));
}

std::span<const Position> callers_of(const Unproven& group) {
  auto first = std::ranges::find(group.stack, group.site);
  std::ranges::advance(first, 1, group.stack.end());
  return {first, std::find_if(first, group.stack.end(),
                              [](const Position& each) { return each.function.starts_with("runtime."); })};
}

std::string short_place(const Position& position) {
  return fmt::format("{} ({})", short_name(position), brief(position));
}

std::string folded_text(std::span<const Unproven> groups) {
  constexpr std::array nouns{"more that are suspect", "more that wait", "idle", "in the standard library",
                             "on the move"};
  std::array<std::uint64_t, nouns.size()> counts{};
  for (const Unproven& group : groups) {
    counts.at(static_cast<std::size_t>(group.standing)) += group.count;
  }
  std::vector<std::string> parts;
  for (std::size_t standing = 0; standing < counts.size(); ++standing) {
    if (counts.at(standing) > 0) {
      parts.push_back(fmt::format("{} {}", counts.at(standing), nouns.at(standing)));
    }
  }
  return groups.empty() ? ""
                        : fmt::format("Goroutines not listed: {} (--all lists their {})\n", fmt::join(parts, ", "),
                                      counted(groups.size(), "group"));
}

}  // namespace

std::string short_name(const Position& position) {
  const std::string& name = position.function;
  return name.substr(name.substr(0, name.find('[')).rfind('/') + 1);
}

std::string TextReport::describe(const WaitChain& chain) const {
  const std::uint64_t count = chain.steps.empty() ? 0 : chain.steps[0].count;
  std::string text =
      paint(caution, printable(chain.text)) +
      (chain.waiting > count + chain.steps.size() ? fmt::format(" ({} wait in all)\n", chain.waiting) : "\n");
  const auto role_line = [&](const WaitChain::Step& step) {
    const char* did = step.role == "holder"            ? "took it"
                      : step.role == "possible-holder" ? "may have taken it"
                                                       : "would release it";
    return step.role_at ? fmt::format("    goroutine {} {} at {}\n", step.goroutine, did, place(*step.role_at)) : "";
  };
  for (const WaitChain::Step& step : chain.steps) {
    const std::string who =
        step.count > 1 ? counted(step.count, "goroutine") : fmt::format("goroutine {}", step.goroutine);
    text += role_line(step) + fmt::format("    {}: {} at {}\n", who, printable(step.state), place(step.site));
  }
  text += chain.back_to ? role_line(*chain.back_to) : "";
  for (const Related& suspect : chain.suspects) {
    text += fmt::format("    {}; it is taken at {}\n", printable(suspect.message), place(suspect.position));
  }
  return text + '\n';
}

std::string TextReport::describe_chains(const Summary& summary, bool all) const {
  std::string text;
  for (const WaitChain& chain :
       std::span(summary.chains).first(std::min(summary.chains.size(), all ? SIZE_MAX : listed_chains))) {
    text += describe(chain);
  }
  return text;
}

std::string TextReport::describe(const Unproven& group, double watched_seconds, bool in_full) const {
  const bool trend = group.growth != 0 && watched_seconds >= shortest_trend_seconds;
  std::string text =
      fmt::format("{:7} {} at {}{}{}\n", group.count, printable(group.state), place(group.site), age_text(group.waited),
                  trend ? paint(caution, fmt::format(" ({:+} in {:.1f} s)", group.growth, watched_seconds)) : "");
  const auto add = [&](const std::string& line) { text += "        " + line + '\n'; };
  std::vector<std::string> notes{group.rank_reason};
  if (group.peers.size() > 1 || (!group.peers.empty() && group.rank_reason.find(group.peers[0]) == std::string::npos)) {
    notes.push_back(fmt::format("peer {}", fmt::join(group.peers, ", ")));
  }
  for (const auto& [key, values] : group.labels) {
    notes.push_back(fmt::format("label {}={}", key, fmt::join(values, ", ")));
  }
  add(printable(fmt::format("{}", fmt::join(notes, "; "))));
  const std::span<const Position> callers = callers_of(group);
  if (!in_full) {
    std::vector<std::string> places;
    for (const Position& caller : callers.first(std::min(callers.size(), callers_on_a_line))) {
      places.push_back("from " + short_place(caller));
    }
    if (group.created_at) {
      places.push_back("started by " + short_place(*group.created_at));
    }
    return places.empty() ? text : text + printable(fmt::format("        {}", fmt::join(places, ", "))) + '\n';
  }
  for (const Position& caller : callers.first(std::min(callers.size(), listed_frames))) {
    add("from " + place(caller));
  }
  if (group.created_at) {
    add("started at " + place(*group.created_at));
  }
  for (const Related& related : std::span(group.related).first(std::min(group.related.size(), listed_places))) {
    add(fmt::format("{}: {}", printable(related.message), place(related.position)));
  }
  if (!group.why.empty()) {
    add("no proof: " + printable(group.why));
  }
  return text;
}

std::string TextReport::describe_unproven(const Summary& summary, bool all) const {
  std::string text;
  std::size_t listed = 0;
  for (const Unproven& group : summary.unproven) {
    const bool is_suspect = group.standing == Standing::Suspect;
    if (!all && (group.standing >= Standing::Idle || listed >= (is_suspect ? listed_suspects : listed_groups))) {
      break;
    }
    const bool is_first = listed++ == 0;
    text += (is_first ? paint(strong, "Waiting, but not proven stuck:") + '\n' : "") +
            describe(group, summary.watched_seconds, all || is_suspect);
    text += is_first && !all && !is_suspect ? fmt::format("        no proof: {}\n", printable(group.why)) : "";
  }
  return text + folded_text(std::span(summary.unproven).subspan(listed));
}

}  // namespace chanwatch
