#include "static/model/migo.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/components.hpp"
#include "base/error.hpp"
#include "static/checker/migo.hpp"
#include "static/model/blocks.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_parameters = 10'000'000;

// MiGo has two-way choices only.
std::string either(std::span<const std::string> ways) {
  if (ways.size() <= 1) {
    return ways.empty() ? "tau;" : ways.front();
  }
  return fmt::format("if {} else {} endif;", either(ways.first(ways.size() / 2)),
                     either(ways.subspan(ways.size() / 2)));
}

class MigoWriter {
 public:
  MigoWriter(std::ostream& out, const Model& model, const std::vector<RoutineId>& entries)
      : out_(out),
        model_(model),
        routines_(routines_from(model, entries, true)),
        channels_(model.routines.size() + model.list_starts.size()) {
    find_channels();
  }

  void write(const std::vector<RoutineId>& entries) {
    out_ << "-- Each make stands for one channel, made at the start. Locks and unknown channels are left out.\n"
         << "def main.main():\n";
    std::set<ObjectId> all;
    for (const RoutineId entry : entries) {
      all.insert(channels_[entry].begin(), channels_[entry].end());
    }
    for (const ObjectId id : all) {
      out_ << fmt::format("    let {0} = newchan {0}, {1};\n", channel(id),
                          std::max<std::int64_t>(model_.objects[id].capacity, 0));
    }
    for (const RoutineId entry : entries) {
      out_ << "    "
           << (channels_[entry].empty() ? "tau;"
                                        : run(entry == model_.main ? "call" : "spawn", model_.routines[entry].entry))
           << '\n';
    }
    for (const RoutineId routine : routines_) {
      if (!channels_[routine].empty()) {
        write_routine(routine);
      }
    }
  }

 private:
  // Many calls share one long list of callees, so each list is a node of its own.
  void find_channels() {
    std::vector<std::vector<std::uint32_t>> callees(channels_.size());
    for (const RoutineId routine : routines_) {
      for (PointId id = model_.routines[routine].first; id < model_.routines[routine].end; ++id) {
        const Point& point = model_.points[id];
        const auto targets = model_.list(point.targets);
        if (point.action <= Action::Close) {
          channels_[routine].insert(targets.begin(), targets.end());
        } else if (runs_routines(point.action)) {
          std::vector<std::uint32_t>& list =
              callees[callees[routine].emplace_back(model_.routines.size() + point.targets)];
          list.insert(list.end(), targets.begin(), list.empty() ? targets.end() : targets.begin());
        }
      }
    }
    std::size_t parameters = 0;
    for_each_component(
        callees.size(), [&](std::uint32_t node) -> const auto& { return callees[node]; },
        [&](std::span<const std::uint32_t> component) {
          std::set<ObjectId> used;
          for (const std::uint32_t node : component) {
            used.insert(channels_[node].begin(), channels_[node].end());
            for (const std::uint32_t callee : callees[node]) {
              used.insert(channels_[callee].begin(), channels_[callee].end());
            }
          }
          parameters += used.size() * component.size();
          if (parameters > most_parameters) {
            throw Error(
                "in MiGo, the functions of " + model_.program + " would have over 10 million channel parameters",
                "choose a goroutine that does less with --entry, or export one fragment with `chanwatch check --export "
                "migo`");
          }
          for (const std::uint32_t node : component) {
            channels_[node] = used;
          }
        });
  }

  std::string channel(ObjectId id) const {
    return fmt::format("{}_{}", checker::migo_name(model_.objects[id].name), id);
  }

  std::string signature(PointId start, std::string_view suffix = "") const {
    const RoutineId routine = model_.points[start].routine;
    std::vector<std::string> names;
    for (const ObjectId id : channels_[routine]) {
      names.push_back(channel(id));
    }
    return fmt::format("{}#{}{}({})", checker::migo_name(model_.function_of(routine).name), start, suffix,
                       fmt::join(names, ", "));
  }

  std::string run(std::string_view how, PointId start) const { return fmt::format("{} {};", how, signature(start)); }

  std::string go_on(const Point& point) const {
    std::vector<std::string> ways;
    for (const PointId next : model_.list(point.next)) {
      if (!model_.points[next].is_case) {
        ways.push_back(run("call", next));
      }
    }
    return either(ways);
  }

  std::vector<std::string> operations(const Point& point) const {
    std::vector<std::string> ways;
    if (point.action <= Action::Close) {
      for (const ObjectId id : model_.list(point.targets)) {
        ways.push_back(
            fmt::format("{} {};", point.action == Action::Receive ? "recv" : name_of(point.action), channel(id)));
      }
    } else if (point.action == Action::Call || point.action == Action::Spawn) {
      for (const RoutineId callee : model_.list(point.targets)) {
        if (!channels_[callee].empty()) {
          ways.push_back(run(name_of(point.action), model_.routines[callee].entry));
        }
      }
      if (!ways.empty() && (point.optional || ways.size() < model_.list(point.targets).size())) {
        ways.emplace_back("tau;");
      }
    }
    return ways;
  }

  void write_select(const Point& select) {
    out_ << "    select\n";
    for (const PointId id : model_.list(select.next)) {
      const Point& option = model_.points[id];
      for (const std::string& guard : option.is_case ? operations(option) : std::vector<std::string>()) {
        out_ << "      case " << guard << ' ' << go_on(option) << '\n';
      }
    }
    out_ << (select.has_default ? "      case tau; " + go_on(select) + "\n" : "") << "    endselect;\n";
  }

  void write_routine(RoutineId routine) {
    for (const std::vector<PointId>& block : blocks_of(model_, routine)) {
      out_ << "def " << signature(block.front()) << ":\n";
      for (const PointId id : block) {
        std::vector<std::string> ways = operations(model_.points[id]);
        if (ways.size() == 1) {
          out_ << "    " << ways[0] << '\n';
        } else if (!ways.empty()) {
          // Gong ignores whatever follows an `if`, so each way goes on by a call.
          const std::string rest = signature(id, ".after");
          for (std::string& way : ways) {
            way += fmt::format(" call {};", rest);
          }
          out_ << "    " << either(ways) << "\ndef " << rest << ":\n";
        }
      }
      if (const Point& last = model_.points[block.back()]; last.action == Action::Select) {
        write_select(last);
      } else {
        out_ << "    " << go_on(last) << '\n';
      }
    }
  }

  std::ostream& out_;
  const Model& model_;
  std::vector<RoutineId> routines_;
  std::vector<std::set<ObjectId>> channels_;  // By routine, then by list of callees: those that it or its callees use.
};

}  // namespace

void write_migo(std::ostream& out, const Model& model, const std::vector<RoutineId>& entries) {
  MigoWriter(out, model, entries).write(entries);
}

}  // namespace chanwatch
