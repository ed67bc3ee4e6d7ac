#include "collector/objects/colouring.hpp"

#include <tuple>

namespace chanwatch::objects {
namespace {

constexpr std::size_t max_exact_arcs = 64;
constexpr std::uint32_t max_exact_size = 8192;
constexpr int max_rounds = 10;
constexpr std::uint32_t max_refined_colours = 3000;

// Abseil's hash differs from run to run, and so would the rare collision.
std::uint64_t mixed(std::uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
  value = (value ^ value >> 29) * 0xd6e8feb86659fd93;
  return value ^ value >> 32;
}

}  // namespace

Colouring::Colouring(const LiveGraph& live, const Sources& sources, Closure closure, Types& types)
    : members(std::move(closure.members)), live_(live), member_of_(live.objects.size(), no_object) {
  for (Member member = 0; member < members.size(); ++member) member_of_[members[member]] = member;
  arcs.items.reserve(live.links.items.size());
  for (const ObjectId id : members) add_arcs(id, types);
  colour_by_looks(sources, closure.destinations, types);
  for (int round = 0; round < max_rounds; ++round) {
    if (!refine(round == 0 ? UINT32_MAX : max_refined_colours)) break;
  }
}

void Colouring::add_arcs(ObjectId id, Types& types) {
  const LiveGraph::Object& object = live_.objects[id];
  const std::size_t first = arcs.items.size();
  for (const LiveGraph::Link& link : live_.links[id]) {
    if (member_of_[link.to.object] == no_object) continue;
    Arc arc{link.offset, member_of_[link.to.object], link.to.offset};
    // In a frame that counts whole, neighbouring words may have nothing to do with each other.
    if (const std::size_t word = link.offset / 8; word >= 1 && word < object.words.size() && !object.is_frame()) {
      arc.type = types.type_in(object.words[word - 1]);
      arc.doubtful =
          word == 1 ? live_.may_have_header(object) : arc.type != 0 && types.type_in(object.words[word - 2]) != 0;
    }
    arcs.items.push_back(arc);
  }
  arcs.end_list();
  loose_.push_back(object.is_frame() || object.size > max_exact_size || arcs.items.size() - first > max_exact_arcs);
}

void Colouring::colour_by_looks(const Sources& sources, std::span<const std::uint32_t> destinations, Types& types) {
  absl::flat_hash_map<std::tuple<std::uint64_t, std::uint64_t, Pc>, ObjectGraph::NodeId> known;
  colours.reserve(members.size());
  for (Member member = 0; member < members.size(); ++member) {
    const LiveGraph::Object& object = live_.objects[members[member]];
    if (object.kind == ObjectGraph::Kind::Variable) {
      colours.push_back(count++);
      continue;
    }
    // A channel must not share a node with what cannot be one, or the node would not say that it may be.
    const auto channel = types.as_channel(object);
    const std::uint64_t as_channel = !channel ? 0 : channel->evident ? 2 + channel->element_size : 1;
    const std::uint64_t shape = std::uint64_t{destinations[member]} << 32 | as_channel << 4 |
                                static_cast<unsigned>(object.kind) << 2 | (object.pointer_free ? 2 : 0) |
                                (loose_[member] ? 1 : 0);
    const auto [colour, added] = known.try_emplace(
        {std::uint64_t{sources.tags[members[member]]} << 32 | object.size, shape, live_.code_of(object)}, count);
    count += added ? 1 : 0;
    colours.push_back(colour->second);
  }
}

std::uint64_t Colouring::signature(Member member) {
  const auto hash_of_target = [&](const Arc& arc) {
    return mixed(std::uint64_t{colours[arc.to] + 1} << 32 | arc.type << 1 | (arc.doubtful ? 1 : 0));
  };
  std::uint64_t sum = 0;
  if (!loose_[member]) {
    for (const Arc& arc : arcs[member])
      sum += mixed(hash_of_target(arc) + (std::uint64_t{arc.offset} << 32 | arc.to_offset));
    return sum;
  }
  // A large table has few distinct targets, so most repeats are among the latest.
  constexpr std::size_t latest = 8;
  hashes_.clear();
  for (const Arc& arc : arcs[member]) {
    const std::uint64_t hash = hash_of_target(arc);
    if (std::ranges::count(std::span(hashes_).last(std::min(latest, hashes_.size())), hash) == 0)
      hashes_.push_back(hash);
  }
  std::ranges::sort(hashes_);
  hashes_.erase(std::ranges::unique(hashes_).begin(), hashes_.end());
  for (const std::uint64_t hash : hashes_) sum += hash;
  return sum;
}

// False if it splits nothing, or would make more than `most` colours.
bool Colouring::refine(std::uint32_t most) {
  struct Latest {
    std::uint64_t signature = 0;
    ObjectGraph::NodeId colour = ObjectGraph::no_node;
  };
  std::vector<Latest> latest(count);  // By old colour. It saves most look-ups.
  absl::flat_hash_map<std::pair<ObjectGraph::NodeId, std::uint64_t>, ObjectGraph::NodeId> known;
  std::vector<ObjectGraph::NodeId> next(members.size());
  for (Member member = 0; member < members.size(); ++member) {
    const std::uint64_t own = signature(member);
    Latest& last = latest[colours[member]];
    if (last.colour == ObjectGraph::no_node || last.signature != own) {
      last = {own, known.try_emplace({colours[member], own}, known.size()).first->second};
      if (known.size() > most) return false;
    }
    next[member] = last.colour;
  }
  colours = std::move(next);
  return std::exchange(count, known.size()) != known.size();
}

ObjectGraph::Pointer Colouring::pointer_to(LiveGraph::Place place) const {
  if (place.object == no_object || member_of_[place.object] == no_object) return {};
  return {colours[member_of_[place.object]], place.offset, live_.objects[place.object].is_frame() ? 1U : 0U};
}

}  // namespace chanwatch::objects
