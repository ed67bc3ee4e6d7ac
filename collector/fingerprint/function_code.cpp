#include "collector/fingerprint/function_code.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "base/go_names.hpp"
#include "collector/arch/reduced_code.hpp"
#include "collector/binary/pclntab.hpp"
#include "collector/fingerprint/identity.hpp"

namespace chanwatch::fingerprint {
namespace {

using Step = ReducedInstruction;
using Table = Pclntab::Table;

// Hashes one function. A PIE takes one more instruction to find the current goroutine, which moves all that follows
// and changes the padding and the size of jumps. So places in a function are numbers of steps, not offsets.
class FunctionHasher {
 public:
  FunctionHasher(const GoBinary& binary, const CompiledFunction& function)
      : binary_(binary), pclntab_(binary.pclntab()), function_(function), result_{.function = &function} {}

  FunctionCode run() && {
    hasher_.add(pclntab_.start_line(function_));
    read_positions();
    steps_ = reduce_code(code_, function_.entry);
    find_jump_tables();
    auto position = positions_.begin();
    Digest previous = 0;
    for (const Step& step : steps_) {
      while (position->end <= step.offset) ++position;
      if (const Digest current = position_digest(*position); current != previous) hasher_.add(previous = current);
      add_step(step);
    }
    result_.digest = hasher_.digest();
    return std::move(result_);
  }

 private:
  // A run of instructions with one source position.
  struct Position {
    std::uint64_t end = 0;
    Digest file = 0;
    std::int32_t line = 0;
    std::int32_t inlined_call = 0;
  };

  // The line table also gives the function's size without its padding, which linkers fill differently.
  void read_positions() {
    PcRuns files = pclntab_.runs(function_, Table::kFile);
    PcRuns lines = pclntab_.runs(function_, Table::kLine);
    PcRuns calls = pclntab_.runs(function_, Table::kInlinedCall);
    absl::flat_hash_map<std::int32_t, Digest> file_digests;
    const bytes::Span all = binary_.code_of(function_);
    for (std::uint64_t at = 0; at < all.size() && lines.seek(at) >= 0; at = positions_.back().end) {
      const auto [file, added] = file_digests.try_emplace(files.seek(at));
      if (added) {
        result_.files.push_back(pclntab_.file_name(function_, file->first));
        file->second = digest_of(base_name(result_.files.back()));
      }
      Position position{lines.end(), file->second, lines.value(), calls.seek(at)};
      if (files.end() > at) position.end = std::min(position.end, files.end());
      if (calls.end() > at) position.end = std::min(position.end, calls.end());
      positions_.push_back(position);
    }
    code_ = bytes::slice(all, 0, positions_.empty() ? 0 : positions_.back().end);
  }

  // Covers the whole stack of inlined calls.
  Digest position_digest(const Position& position) {
    const std::array<std::uint64_t, 3> parts{position.file, static_cast<std::uint64_t>(position.line),
                                             call_digest(position.inlined_call)};
    return XXH3_64bits(parts.data(), sizeof parts);
  }

  Digest call_digest(std::int32_t index) {
    constexpr int kMaxDepth = 1000;
    if (index < 0 || depth_ > kMaxDepth) return 0;
    if (const auto [known, added] = call_digests_.try_emplace(index); !added) return known->second;
    const auto call = pclntab_.inlined_call(function_, index);
    if (!call) return 0;
    Hasher hasher;
    hasher.add(call->function);
    hasher.add(call->function_line);
    const auto caller = std::ranges::upper_bound(positions_, call->call_offset, {}, &Position::end);
    ++depth_;
    if (caller != positions_.end()) hasher.add(position_digest(*caller));
    --depth_;
    return call_digests_[index] = hasher.digest();
  }

  bool is_inside(Pc pc) const { return pc - function_.entry < code_.size(); }
  bool is_case(std::uint64_t slot) const {
    const Pc pc(binary_.image().value_at(slot));
    return is_inside(pc) && pc != function_.entry;
  }

  void find_jump_tables() {
    if (std::ranges::none_of(steps_, &Step::jumps_indirectly)) return;
    for (const Step& step : steps_) {
      if (step.takes_address && is_case(step.target) && jump_tables_.insert(step.target).second) {
        result_.jump_tables.push_back(step.target);
      }
    }
  }

  void add_code_address(Pc pc) {
    if (is_inside(pc)) {
      hasher_.add(std::ranges::lower_bound(steps_, pc - function_.entry, {}, &Step::offset) - steps_.begin());
    } else {
      hasher_.add(code_digest(binary_, pc));
    }
  }

  void add_data_address(const Step& step) {
    if (binary_.module().text.contains(step.target)) {
      add_code_address(Pc(step.target));
    } else if (!jump_tables_.contains(step.target)) {
      result_.operands.push_back({step.target, step.takes_address});
    } else {
      const auto [table, added] = hashed_tables_.try_emplace(step.target, hashed_tables_.size());
      hasher_.add(table->second);
      for (std::uint64_t slot = step.target; added && is_case(slot);) {
        add_code_address(Pc(binary_.image().value_at(slot)));
        slot += 8;
        if (jump_tables_.contains(slot)) break;
      }
    }
  }

  void add_step(const Step& step) {
    const bytes::Span encoding = code_.subspan(step.offset, step.length);
    switch (step.kind) {
      case Step::Kind::kPlain:
        hasher_.add(bytes::text(encoding));
        break;
      case Step::Kind::kBranch:
        hasher_.add(step.mnemonic);
        add_code_address(Pc(step.target));
        break;
      case Step::Kind::kData:
        hasher_.add(bytes::text(encoding.first(step.displacement_at)));
        hasher_.add(bytes::text(encoding.subspan(step.displacement_at + 4)));
        add_data_address(step);
        break;
      case Step::Kind::kThreadLocal:
        hasher_.add(step.mnemonic);
        break;
    }
  }

  const GoBinary& binary_;
  const Pclntab& pclntab_;
  const CompiledFunction& function_;
  FunctionCode result_;
  Hasher hasher_;
  bytes::Span code_;
  std::vector<Position> positions_;
  std::vector<Step> steps_;
  absl::flat_hash_map<std::int32_t, Digest> call_digests_;
  absl::flat_hash_set<std::uint64_t> jump_tables_;
  absl::flat_hash_map<std::uint64_t, std::size_t> hashed_tables_;
  int depth_ = 0;
};

std::string_view directory_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

// The runtime also defines functions under other packages' names, such as time.Sleep.
bool is_runtime(const FunctionCode& code, std::string_view runtime_directory) {
  if (is_in_package(code.function->name, "runtime") || is_in_package(code.function->name, "runtime/cgo")) return true;
  if (code.files.empty() || runtime_directory.empty()) return false;
  const std::string_view directory = directory_of(code.files.front());
  if (!directory.starts_with(runtime_directory)) return false;
  const std::string_view below = directory.substr(runtime_directory.size());
  return below.empty() || below == "cgo/";
}

// Under -trimpath a file's name begins with its import path, whose first element has a dot in any module but the main.
bool is_standard(const FunctionCode& code, std::string_view runtime_directory, std::string_view main_package) {
  const std::string_view root = runtime_directory.substr(0, runtime_directory.rfind("runtime/"));
  const std::string_view file = code.files.empty() ? root : code.files.front();
  const std::string_view first = file.substr(0, file.find('/'));
  return !root.empty()
             ? file.starts_with(root)
             : first.find('.') == std::string_view::npos && first != main_package.substr(0, main_package.find('/'));
}

}  // namespace

std::vector<FunctionCode> read_function_code(const GoBinary& binary) {
  const CompiledFunction* main = binary.function_named("runtime.main");
  const auto frames = binary.frames_at(main == nullptr ? Pc() : main->entry);
  const std::string_view runtime_directory = frames.empty() ? "" : directory_of(frames.back().file);

  std::vector<FunctionCode> all;
  for (const CompiledFunction& function : binary.functions()) {
    if (!is_go_function(binary, function)) continue;
    FunctionCode& code = all.emplace_back(FunctionHasher(binary, function).run());
    code.exempt = is_runtime(code, runtime_directory) ||
                  (function.assembly && is_standard(code, runtime_directory, binary.build().main_package));
  }
  return all;
}

}  // namespace chanwatch::fingerprint
