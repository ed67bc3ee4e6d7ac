#include "report/baseline.hpp"

#include <fmt/core.h>

#include <istream>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/go_names.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t longest_line = 64 << 20;
constexpr const char* name_an_output = "name a file that --json wrote";

Position position_in(const nlohmann::json& place) {
  return {place.at("file"), place.at("line"), traceback_name(place.at("function").get<std::string>())};
}

// Only what a gate needs is kept. A finding may list millions of goroutines.
bool is_needed(int depth, nlohmann::json::parse_event_t event, const nlohmann::json& parsed) {
  constexpr int deepest = 16;
  if (depth > deepest) {
    throw Error("it is nested too deeply");
  }
  return event != nlohmann::json::parse_event_t::key || depth != 1 || (parsed != "goroutines" && parsed != "trace");
}

class Reader {
 public:
  void take(const nlohmann::json& record) {
    const std::string type = record.at("type");
    is_output_ = is_output_ || type == "finding" || type == "summary";
    if (type == "finding") {
      take_finding(record);
    } else if (type == "summary") {
      take_summary(record);
    }
  }

  std::optional<Baseline> finish() && {
    std::map<std::string, GatedFinding> by_id;
    for (const auto& [key, gated] : gated_) {
      if (const auto [known, added] = by_id.try_emplace(gated.id, gated); !added) {
        known->second.gained += gated.gained;
        known->second.lingers = known->second.lingers && gated.lingers;
      }
    }
    for (auto& [id, gated] : by_id) {
      gated.gained = std::max(gated.gained, gained_[id]);
      // Growth that stopped excuses none that goes on.
      if (gated.kind != Kind::PileUp || piling_up_.contains(id)) {
        baseline_.findings.push_back(std::move(gated));
      }
    }
    return is_output_ ? std::optional(std::move(baseline_)) : std::nullopt;
  }

 private:
  // A finding's line is written again as it grows, and once more when a suspicion is proven.
  void take_finding(const nlohmann::json& record) {
    const std::optional<Kind> kind = kind_named(record.at("kind").get<std::string>());
    if (!kind) {
      return;  // A later release's, which no finding of ours can be.
    }
    GatedFinding gated{.id = record.at("id"),
                       .kind = *kind,
                       .operation = record.at("operation"),
                       .site = position_in(record.at("site")),
                       .gained = record.value("gained", std::uint64_t{0})};
    if (const nlohmann::json& creator = record.at("created_at"); !creator.is_null()) {
      gated.created_at = position_in(creator);
    }
    if (const nlohmann::json digest = record.value("source_digest", nlohmann::json()); !digest.is_null()) {
      gated.source_digest = digest;
    }
    const std::string certainty = record.value("certainty", "proven");
    gated.certainty = certainty == "suspected"  ? Certainty::Suspected
                      : certainty == "possible" ? Certainty::Possible
                                                : Certainty::Proven;
    gated.lingers =
        gated.certainty != Certainty::Possible && record.value("persistence", nlohmann::json()) == "lingers";
    GatedFinding& known =
        gated_.try_emplace({record.value("pid", nlohmann::json()).dump(), gated.id}, gated).first->second;
    gated.gained = std::max(gated.gained, known.gained);
    if (known.certainty == Certainty::Proven && gated.certainty == Certainty::Suspected) {
      gated.certainty = known.certainty;
      gated.lingers = known.lingers;
    }
    known = std::move(gated);
  }

  void take_summary(const nlohmann::json& record) {
    baseline_.had_model = record.value("model", "none") == "matches";
    if (const nlohmann::json work = record.value("work", nlohmann::json()); !work.is_null()) {
      baseline_.work =
          baseline_.work.value_or(Work{}) + Work{work.at("goroutines"), work.at("cpu_seconds"), work.at("seconds")};
    }
    for (const auto& [id, count] : record.value("gained", std::map<std::string, std::uint64_t>())) {
      gained_[id] += count;
    }
    piling_up_.merge(record.value("piling_up", std::set<std::string>()));
  }

  Baseline baseline_;
  std::map<std::pair<std::string, std::string>, GatedFinding> gated_;  // By process and id.
  std::map<std::string, std::uint64_t> gained_;                        // As the summaries have it.
  std::set<std::string> piling_up_;
  bool is_output_ = false;
};

}  // namespace

Baseline read_baseline(std::istream& lines, const std::string& name) {
  const auto buffer = std::make_unique_for_overwrite<char[]>(longest_line);
  Reader reader;
  std::size_t number = 1;
  const auto refusal = [&](std::string_view why) {
    return Error(fmt::format("{}:{}: this is not a line of chanwatch's JSON: {}", name, number, why), name_an_output);
  };
  for (; lines.getline(buffer.get(), longest_line); ++number) {
    const std::string_view line(buffer.get(), lines.gcount() - (lines.eof() ? 0 : 1));
    try {
      if (line.find_first_not_of(" \t\r\xef\xbb\xbf") != std::string_view::npos) {
        reader.take(nlohmann::json::parse(line, is_needed));
      }
    } catch (const nlohmann::json::parse_error& error) {
      // The writer may have been killed.
      if (!lines.eof() || number == 1) {
        throw refusal(fmt::format("it goes wrong at byte {}", error.byte));
      }
    } catch (const nlohmann::json::exception&) {
      throw refusal("a field is missing, or of the wrong type");
    } catch (const Error& error) {
      throw refusal(error.what());
    }
  }
  if (lines.bad()) {
    throw system_error("cannot read " + name, name_an_output);
  }
  if (!lines.eof()) {
    throw refusal(fmt::format("it is over {} MiB long", longest_line >> 20));
  }
  if (std::optional<Baseline> baseline = std::move(reader).finish()) {
    return std::move(*baseline);
  }
  throw Error("the baseline " + name + " has neither findings nor a summary", name_an_output);
}

}  // namespace chanwatch
