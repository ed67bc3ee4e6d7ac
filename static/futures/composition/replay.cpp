#include "static/futures/composition/replay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <stdexcept>
#include <utility>

namespace chanwatch::futures {
namespace {

struct Cell {
  std::int64_t number = 0;
  std::map<std::int64_t, std::int64_t> array;
};
using Cells = std::vector<Cell>;

class Replay {
 public:
  Replay(const Spec& spec, const Scope& scope, const Composition& composition, const FindSite& find_site)
      : spec_(spec), scope_(scope), composition_(composition), find_site_(find_site), ghosts_(spec.ghosts.size()) {
    Cells arguments;
    for (const Range range : scope.parameters) {
      arguments.push_back({range.low});
    }
    start(spec.main, arguments);
  }

  ReplayedRun replay(const checker::Failure& failure) {
    for (const checker::Event& event : failure.counterexample.events) {
      const checker::Step& step = step_at(composition_.system, event.step);
      const Composition::Origin origin = composition_.origins[step.position.tag];
      // The goroutine of a GroupGo ends with a step that is in no future.
      if (node_at(origin).op != Op::GroupGo || step.op == checker::Op::Spawn) {
        take(run_to(event.goroutine, origin), event);
      }
    }
    const Composition::Origin origin = composition_.origins[step_at(composition_.system, failure.step).position.tag];
    if (failure.goroutine != checker::no_goroutine) {
      Goroutine& goroutine = goroutines_[failure.goroutine];
      run_.root = goroutine.root;
      run_.last_action = goroutine.last_action;
      run_.last_sender = goroutine.last_sender;
      if (node_at(origin).op == Op::Assert) {
        run_.values = values_read(run_to(failure.goroutine, origin).frames.back());
      }
    }
    for (const Channel& channel : channels_) {
      if (failure.kind == checker::FailureKind::UnreceivedMessage && channel.origin == &node_at(origin) &&
          !channel.messages.empty()) {
        run_.root = channel.root;
        run_.unread = channel.messages.back().sender;
      }
    }
    return std::move(run_);
  }

 private:
  struct Frame {
    FutureId future;
    NodeId at;
    Cells slots;
  };
  struct Goroutine {
    FutureId root;
    std::vector<Frame> frames;
    std::int64_t skipped = 0;  // Values of the Any in hand.
    std::optional<Position> last_action;
    std::optional<Position> last_sender;
  };
  struct Message {
    Cells cells;
    Position sender;
  };
  struct Channel {
    const Node* origin;
    FutureId root;
    std::deque<Message> messages;  // A meeting is a send and then a receive, so its message passes through too.
    bool is_closed = false;
  };

  const Node& node_at(Composition::Origin origin) const { return spec_.futures[origin.future].nodes[origin.node]; }

  Frame enter(FutureId future, Cells arguments) const {
    arguments.resize(spec_.futures[future].parameter_slots);
    arguments.resize(spec_.futures[future].slots.size());
    return {future, 0, std::move(arguments)};
  }
  void start(FutureId future, const Cells& arguments) { goroutines_.push_back({future, {enter(future, arguments)}}); }

  static Cells read(const Frame& frame, const std::vector<Operand>& operands) {
    Cells cells;
    for (const Operand operand : operands) {
      cells.push_back(operand.is_constant() ? Cell{operand.constant} : frame.slots[operand.slot]);
    }
    return cells;
  }

  std::string spell(const std::vector<Leaf>& leaves, const Cells& cells) const {
    std::vector<std::string> numbers;
    std::ranges::transform(cells, std::back_inserter(numbers),
                           [](const Cell& cell) { return std::to_string(cell.number); });
    return text_of(leaves, numbers, spec_.strings);
  }

  // False at a step that is an event, or an assertion that fails.
  bool step_silently(Goroutine& goroutine) const {
    Frame& frame = goroutine.frames.back();
    const Node& node = node_at({frame.future, frame.at});
    Cells values = read(frame, node.operands);
    if (node.op == Op::Return && goroutine.frames.size() > 1) {
      goroutine.frames.pop_back();
      return true;
    }
    if (node.op == Op::Call) {
      frame.at = node.next[0];
      if (only_returns(spec_.futures[frame.future], frame.at)) {
        goroutine.frames.pop_back();
      }
      goroutine.frames.push_back(enter(node.target, values));
      return true;
    }
    if ((node.op >= Op::Declare && node.op != Op::Ghost) || (node.op == Op::Assert && values[0].number == 0)) {
      return false;
    }
    if (is_arithmetic(node.op)) {
      values[0].number = compute(node.op, values[0].number, values[1].number);
    } else if (node.op == Op::Element) {
      values[0] = {values[0].array[values[1].number]};
    } else if (node.op == Op::Update) {
      values[0].array[values[1].number] = values[2].number;
    }
    for (std::size_t i = 0; i < node.results.size(); ++i) {
      frame.slots[node.results[i]] = values[i];
    }
    frame.at = node.next[node.op == Op::Branch && values[0].number == 0 ? 1 : 0];
    return true;
  }

  Goroutine& run_to(checker::GoroutineId id, Composition::Origin origin) {
    Goroutine& goroutine = goroutines_.at(id);
    while (step_silently(goroutine)) {
    }
    if (goroutine.frames.back().future != origin.future || goroutine.frames.back().at != origin.node) {
      throw std::logic_error("a counterexample is not a run of the futures");
    }
    return goroutine;
  }

  // The variables and ghosts that the nodes of the assertion's line read.
  std::string values_read(const Frame& frame) const {
    const Future& future = spec_.futures[frame.future];
    std::map<std::string, std::string> values;
    const auto note = [&](const Leaf& leaf, SlotId slot) {
      if (const std::string text = spell({{leaf.sort, leaf.is_array}}, {frame.slots[slot]});
          !leaf.name.empty() && !text.empty()) {
        values.emplace(leaf.name, fmt::format("{} ={}", leaf.name, text));
      }
    };
    for (NodeId end = frame.at + 1; end > 0 && future.nodes[end - 1].line == future.nodes[frame.at].line; --end) {
      const Node& node = future.nodes[end - 1];
      for (const Operand operand : node.operands) {
        if (!operand.is_constant()) {
          note(future.slots[operand.slot], operand.slot);
        }
      }
      if (node.op == Op::Read) {
        note(spec_.ghosts[node.target], node.results[0]);
      }
    }
    std::string text;
    for (const auto& [name, equation] : values) {
      text.append(text.empty() ? "" : ", ").append(equation);
    }
    return text;
  }

  void communicate(Goroutine& goroutine, const Case& option, TraceStep& step) {
    Frame& frame = goroutine.frames.back();
    frame.at = option.next;
    if (option.kind == Case::Kind::Timeout || option.kind == Case::Kind::Default) {
      step.action = option.kind == Case::Kind::Timeout ? "times out" : "selects the default";
      return;
    }
    const std::vector<Leaf>& leaves = spec_.types[option.message].leaves;
    Channel& channel = channels_.at(read(frame, {option.channel})[0].number - 1);
    std::deque<Message>& messages = channel.messages;
    if (option.kind == Case::Kind::Send && channel.is_closed) {  // The others run on until the process has ended.
      step.operation = "fault";
      step.action = fmt::format("panics, as {} is closed", option.subject);
      return;
    }
    if (option.kind == Case::Kind::Send) {
      messages.push_back({read(frame, option.sent), step.position});
      step.operation = "send";
      step.action = fmt::format("sends{} on {}", spell(leaves, messages.back().cells), option.subject);
      return;
    }
    const bool is_open = !messages.empty();
    const Cells cells = is_open ? messages.front().cells : Cells(leaves.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      frame.slots[option.received[i]] = cells[i];
    }
    frame.slots[option.ok] = {is_open ? 1 : 0};
    step.operation = "receive";
    step.action = is_open ? fmt::format("receives{} from {}", spell(leaves, cells), option.subject)
                          : fmt::format("finds {} closed", option.subject);
    goroutine.last_sender = is_open ? std::optional(messages.front().sender) : std::nullopt;
    if (is_open) {
      messages.pop_front();
    }
  }

  // An event that the code has no line for.
  void take_silent(Goroutine& goroutine, const Node& node, std::uint32_t way) {
    Frame& frame = goroutine.frames.back();
    const Cells values = read(frame, node.operands);
    if (node.op == Op::Any && way == 1) {
      ++goroutine.skipped;
      return;
    }
    if (node.op == Op::Any) {
      const std::int64_t low = values.empty() ? scope_.samples.at(node.text).low : values[0].number;
      frame.slots[node.results[0]] = {low + std::exchange(goroutine.skipped, 0)};
    } else if (node.op == Op::Declare || node.op == Op::Read) {
      frame.slots[node.results[0]] = {node.op == Op::Read ? ghosts_[node.target] : ++groups_};
    } else if (node.op == Op::Write || node.op == Op::Bump) {
      ghosts_[node.target] = values[0].number + (node.op == Op::Bump ? ghosts_[node.target] : 0);
    }
    frame.at = node.next[way];
  }

  void take(Goroutine& goroutine, const checker::Event& event) {
    Frame& frame = goroutine.frames.back();
    const Node& node = node_at({frame.future, frame.at});
    if (!is_action(node.op)) {
      return take_silent(goroutine, node, event.way);
    }
    const Cells values = read(frame, node.operands);
    const std::optional<std::size_t> way = node.op == Op::Select ? std::optional(event.way) : std::nullopt;
    TraceStep step{.goroutine = main_goroutine + event.goroutine,
                   .position = find_site_(goroutine.root, {frame.future, frame.at, way}),
                   .operation = node.op == Op::Wait ? "join" : name_of(node.op),
                   .peer = event.other == checker::no_goroutine ? GoroutineId() : main_goroutine + event.other};
    if (node.op == Op::Select) {
      communicate(goroutine, node.cases[event.way], step);
      step.action += step.peer == 0 ? "" : fmt::format(", with goroutine {}", step.peer);
    } else if (node.op == Op::Make) {
      channels_.push_back({&node, goroutine.root});
      frame.slots[node.results[0]] = {std::ssize(channels_)};
      step.action = "makes " + node.text;
    } else if (node.op == Op::Go || node.op == Op::GroupGo) {
      const Future& callee = spec_.futures[node.target];
      step.action = fmt::format("starts {}{}", callee.name, spell(parameter_leaves(callee), values));
      if (step.peer != 0) {
        step.action += fmt::format(" as goroutine {}", step.peer);
        start(node.target, values);
      }
    } else if (node.op == Op::Close) {
      step.action = "closes " + node.text;
      if (values[0].number != 0) {
        channels_.at(values[0].number - 1).is_closed = true;
      }
    } else {
      step.action = node.op == Op::Wait ? "has waited for " + node.text
                                        : fmt::format("adds {} to {}", values[1].number, node.text);
    }
    frame.at = node.op == Op::Select ? frame.at : node.next[0];
    for (std::size_t ghost = 0; ghost < ghosts_.size(); ++ghost) {
      step.values.emplace_back(spec_.ghosts[ghost].name,
                               spell({{spec_.ghosts[ghost].sort}}, {{ghosts_[ghost]}}).substr(1));
    }
    goroutine.last_action = step.position;
    run_.trace.push_back(std::move(step));
  }

  const Spec& spec_;
  const Scope& scope_;
  const Composition& composition_;
  const FindSite& find_site_;
  std::deque<Goroutine> goroutines_;
  std::vector<Channel> channels_;  // Numbered from 1.
  std::vector<std::int64_t> ghosts_;
  std::int64_t groups_ = 0;
  ReplayedRun run_;
};

}  // namespace

ReplayedRun replay(const Spec& spec, const Scope& scope, const Composition& composition,
                   const checker::Failure& failure, const FindSite& find_site) {
  return Replay(spec, scope, composition, find_site).replay(failure);
}

}  // namespace chanwatch::futures
