#include <absl/container/flat_hash_set.h>

#include "collector/recording/codec.hpp"
#include "collector/recording/column.hpp"

namespace chanwatch::record {
namespace {

constexpr std::size_t most_states = 1 << 16;
constexpr std::uint64_t wait_kinds = static_cast<std::uint64_t>(Wait::Cond) + 1;

void write_stacks(wire::Look::Builder out, const std::vector<Stack>& stacks) {
  ColumnWriter shapes, frames, marks;
  for (const Stack& stack : stacks) {
    shapes.add(4 * stack.frames.size() + (stack.fresh ? 2 : 0) + (stack.complete ? 1 : 0));
    for (const StackFrame frame : stack.frames) {
      frames.add_change(frame.pc);
      marks.add(frame.interrupted ? 1 : 0);
    }
  }
  out.setStackCount(stacks.size());
  out.setStackShapes(shapes.data());
  out.setFrames(frames.data());
  out.setFrameMarks(marks.data());
}

std::vector<Stack> read_stacks(wire::Look::Reader in) {
  ColumnReader shapes(in.getStackShapes()), frames(in.getFrames()), marks(in.getFrameMarks());
  require(in.getStackCount() <= std::min<std::size_t>(shapes.most_left(), in.getIds().size() + 1),
          "it has more stacks than goroutines");
  std::vector<Stack> stacks(in.getStackCount());
  for (Stack& stack : stacks) {
    const std::uint64_t shape = shapes.next_below(4 * (std::min(frames.most_left(), marks.most_left()) + 1));
    stack = {std::vector<StackFrame>(shape / 4), (shape & 1) != 0, (shape & 2) != 0};
    for (StackFrame& frame : stack.frames) frame = {Pc(frames.next_change()), marks.next() != 0};
  }
  return stacks;
}

void write_goroutines(wire::Look::Builder out, const std::vector<Goroutine>& goroutines) {
  ColumnWriter ids, creators, stacks, conditions, states, since, turns, nodes, counts, addresses, object_nodes;
  for (const Goroutine& goroutine : goroutines) {
    ids.add_change(goroutine.id);
    creators.add_change(goroutine.created_at);
    stacks.add(goroutine.stack);
    conditions.add(4 * static_cast<unsigned>(goroutine.wait) + (goroutine.parked ? 2 : 0) + (goroutine.system ? 1 : 0));
    states.add(goroutine.state);
    since.add_change(goroutine.waiting_since);
    turns.add(goroutine.turn);
    nodes.add_change(goroutine.node);
    counts.add(goroutine.objects.size());
    for (const WaitedObject& object : goroutine.objects) {
      addresses.add_change(object.address);
      object_nodes.add_change(2 * std::uint64_t{object.node} + (object.sending ? 1 : 0));
    }
  }
  out.setGoroutineCount(goroutines.size());
  out.setIds(ids.data());
  out.setCreators(creators.data());
  out.setStacks(stacks.data());
  out.setConditions(conditions.data());
  out.setStateIndices(states.data());
  out.setWaitingSince(since.data());
  out.setTurns(turns.data());
  out.setNodes(nodes.data());
  out.setObjectCounts(counts.data());
  out.setObjectAddresses(addresses.data());
  out.setObjectNodes(object_nodes.data());
}

// The rest of `snapshot` has been read.
std::vector<Goroutine> read_goroutines(wire::Look::Reader in, const Snapshot& snapshot) {
  ColumnReader ids(in.getIds()), creators(in.getCreators()), stacks(in.getStacks()), conditions(in.getConditions()),
      states(in.getStateIndices()), since(in.getWaitingSince()), turns(in.getTurns()), nodes(in.getNodes()),
      counts(in.getObjectCounts()), addresses(in.getObjectAddresses()), object_nodes(in.getObjectNodes());
  const std::uint64_t node_count = std::max<std::size_t>(snapshot.reach.size(), 1);
  std::vector<Goroutine> goroutines;
  absl::flat_hash_set<GoroutineId> seen;
  while (goroutines.size() < in.getGoroutineCount()) {
    const std::uint64_t condition = conditions.next_below(4 * wait_kinds);
    Goroutine& goroutine = goroutines.emplace_back(Goroutine{
        .id = GoroutineId(ids.next_change()),
        .created_at = Pc(creators.next_change()),
        .stack = static_cast<std::uint32_t>(stacks.next_below(snapshot.stacks.size())),
        .system = (condition & 1) != 0,
        .parked = (condition & 2) != 0,
        .wait = static_cast<Wait>(condition / 4),
        .objects =
            std::vector<WaitedObject>(counts.next_below(std::min(addresses.most_left(), object_nodes.most_left()) + 1)),
        .node = static_cast<ReachGraph::Node>(ColumnReader::below(nodes.next_change(), node_count)),
        .state = static_cast<std::uint16_t>(states.next_below(snapshot.states.size())),
        .waiting_since = since.next_change(),
        .turn = static_cast<std::uint8_t>(turns.next())});
    for (WaitedObject& object : goroutine.objects) {
      const std::uint64_t node = ColumnReader::below(object_nodes.next_change(), 2 * node_count);
      object = {Address(addresses.next_change()), (node & 1) != 0, static_cast<ReachGraph::Node>(node / 2)};
    }
    // A look at a running process can meet a goroutine twice.
    require(!snapshot.consistent || goroutine.system || seen.insert(goroutine.id).second, "it lists a goroutine twice");
  }
  return goroutines;
}

void write_reach(wire::Look::Builder out, const ReachGraph& reach) {
  ColumnWriter bytes, counts, edges;
  for (ReachGraph::Node node = 0; node < reach.size(); ++node) {
    bytes.add(reach.bytes[node]);
    counts.add(reach.from(node).size());
    for (const ReachGraph::Node to : reach.from(node)) edges.add_change(to);
  }
  out.setNodeCount(reach.size());
  out.setNodeBytes(bytes.data());
  out.setEdgeCounts(counts.data());
  out.setEdges(edges.data());
}

ReachGraph read_reach(wire::Look::Reader in) {
  ColumnReader bytes(in.getNodeBytes()), counts(in.getEdgeCounts()), edges(in.getEdges());
  ReachGraph reach;
  if (in.getNodeCount() > 0) reach.edge_starts = {0};
  while (reach.size() < in.getNodeCount()) {
    reach.bytes.push_back(bytes.next());
    for (std::uint64_t left = counts.next(); left > 0; --left) {
      reach.edges.push_back(ColumnReader::below(edges.next_change(), in.getNodeCount()));
    }
    reach.edge_starts.push_back(reach.edges.size());
  }
  return reach;
}

void write_connections(wire::Look::Connections::Builder out, const Connections& connections) {
  out.setClients(connections.clients);
  out.setWaitingClients(connections.waiting_clients);
  out.setCallsToItself(connections.calls_to_itself);
  out.setCallsToOthers(connections.calls_to_others);
  out.setKnowsWhoSentLast(connections.knows_who_sent_last);
}

Connections read_connections(wire::Look::Connections::Reader in) {
  return {in.getClients(), in.getWaitingClients(), in.getCallsToItself(), in.getCallsToOthers(),
          in.getKnowsWhoSentLast()};
}

}  // namespace

void write_look(wire::Look::Builder out, const Look& look) {
  const Snapshot& snapshot = look.snapshot;
  out.setPurpose(static_cast<std::uint8_t>(look.purpose));
  out.setHeap(look.depth == Depth::Heap);
  out.setDistrust(look.distrust);
  out.setConsistent(snapshot.consistent);
  out.setDefect(snapshot.defect);
  out.setOverLimit(snapshot.over_limit);
  out.setStarted(snapshot.started);
  out.setFinished(snapshot.finished);
  out.setPause(snapshot.pause);
  out.setLastId(snapshot.last_id.value());
  if (look.connections) write_connections(out.initConnections(), *look.connections);
  out.setTimersPending(snapshot.timers_pending);
  out.setPluginsLoaded(snapshot.plugins_loaded);
  out.setReachDefect(snapshot.reach_defect);
  // The monitor uses nothing else of a look that has a defect, and the rest may be half made.
  if (snapshot.defect.empty()) {
    set_each(out.initStates(snapshot.states.size()), snapshot.states);
    write_stacks(out, snapshot.stacks);
    write_goroutines(out, snapshot.goroutines);
    write_reach(out, snapshot.reach);
    if (snapshot.consistent && snapshot.objects) write_objects(out.initObjects(), *snapshot.objects);
    if (snapshot.details) write_details(out.initDetails(), *snapshot.details);
  }
}

// A frame has one mark, and every other number takes a byte or more.
std::uint64_t decoded_bytes(wire::Look::Reader in) {
  return in.getGoroutineCount() * sizeof(Goroutine) + in.getObjectNodes().size() * sizeof(WaitedObject) +
         in.getStackCount() * sizeof(Stack) + in.getFrameMarks().size() * sizeof(StackFrame) +
         in.getNodeCount() * 2 * sizeof(std::uint64_t) + in.getEdges().size() * sizeof(ReachGraph::Node) +
         decoded_bytes(in.getObjects()) + decoded_bytes(in.getDetails());
}

Look read_look(wire::Look::Reader in) {
  require(in.getPurpose() <= static_cast<std::uint8_t>(Look::Purpose::Exit), "a look is of no known kind");
  require(in.getStates().size() <= most_states, "it has too many states");
  Snapshot snapshot{.consistent = in.getConsistent(),
                    .defect = read_text(in.getDefect()),
                    .over_limit = in.getOverLimit(),
                    .started = in.getStarted(),
                    .finished = in.getFinished(),
                    .pause = in.getPause(),
                    .stacks = read_stacks(in),
                    .last_id = GoroutineId(in.getLastId()),
                    .timers_pending = in.getTimersPending(),
                    .plugins_loaded = in.getPluginsLoaded(),
                    .states = read_each(in.getStates(), read_text),
                    .reach = read_reach(in),
                    .reach_defect = read_text(in.getReachDefect())};
  snapshot.goroutines = read_goroutines(in, snapshot);
  if (in.hasObjects()) {
    require(snapshot.consistent, "a look that is not consistent has objects");
    snapshot.objects = std::make_shared<const ObjectGraph>(read_objects(in.getObjects(), snapshot));
  }
  if (in.hasDetails()) snapshot.details = std::make_shared<const WaitDetails>(read_details(in.getDetails()));
  return {std::move(snapshot), static_cast<Look::Purpose>(in.getPurpose()),
          in.getHeap() ? Depth::Heap : Depth::Goroutines, read_text(in.getDistrust()),
          in.hasConnections() ? std::optional(read_connections(in.getConnections())) : std::nullopt};
}

}  // namespace chanwatch::record
