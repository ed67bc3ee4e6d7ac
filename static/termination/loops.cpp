#include "static/termination/loops.hpp"

#include <algorithm>
#include <set>

namespace chanwatch::termination {

bool Loop::contains(BlockId block) const { return std::ranges::binary_search(blocks, block); }

LoopNest::LoopNest(const ir::Function& function)
    : entries_(function.blocks.size()), blocks_(function.values.size(), ir::none) {
  enum Mark : std::uint8_t { Unseen, OnPath, Finished };
  std::vector<Mark> marks(function.blocks.size(), Unseen);
  std::vector<std::vector<BlockId>> latches(function.blocks.size());
  std::vector<BlockId> finished;
  std::vector<std::pair<BlockId, std::size_t>> path;
  if (!function.blocks.empty()) {
    path.emplace_back(0, 0);
    marks[0] = OnPath;
  }
  while (!path.empty()) {
    const BlockId id = path.back().first;
    const ir::Block& block = function.blocks[id];
    if (path.back().second == block.next.size()) {
      std::fill(blocks_.begin() + block.first, blocks_.begin() + block.end, id);
      marks[id] = Finished;
      finished.push_back(id);
      path.pop_back();
      continue;
    }
    const BlockId next = block.next[path.back().second++];
    (marks[next] == OnPath ? latches : entries_)[next].push_back(id);
    if (marks[next] == Unseen) {
      marks[next] = OnPath;
      path.emplace_back(next, 0);
    }
  }
  for (auto block = finished.rbegin(); block != finished.rend(); ++block) {
    if (!latches[*block].empty()) {
      gather(*block, latches);
    }
  }
}

// Walks back from the latches to the header. It gets to the function's entry if there is another way in.
void LoopNest::gather(BlockId header, const std::vector<std::vector<BlockId>>& latches) {
  std::set<BlockId> body{header};
  for (std::vector<BlockId> work = latches[header]; !work.empty();) {
    const BlockId block = work.back();
    work.pop_back();
    if (body.insert(block).second) {
      work.insert(work.end(), entries_[block].begin(), entries_[block].end());
      work.insert(work.end(), latches[block].begin(), latches[block].end());
    }
  }
  loops_.push_back({header, latches[header], {body.begin(), body.end()}, header == 0 || !body.contains(0)});
}

const Loop* LoopNest::headed_by(BlockId block) const {
  const auto loop = std::ranges::find(loops_, block, &Loop::header);
  return loop == loops_.end() ? nullptr : &*loop;
}

const Loop* LoopNest::innermost(BlockId block) const {
  const auto loop =
      std::find_if(loops_.rbegin(), loops_.rend(), [&](const Loop& each) { return each.contains(block); });
  return loop == loops_.rend() ? nullptr : &*loop;
}

}  // namespace chanwatch::termination
