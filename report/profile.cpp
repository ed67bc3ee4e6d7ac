#include "report/profile.hpp"

#include <array>
#include <boost/iostreams/device/back_inserter.hpp>
#include <boost/iostreams/filter/gzip.hpp>
#include <boost/iostreams/filtering_stream.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/printable.hpp"

namespace chanwatch {
namespace {

using protozero::pbf_writer;

// The field numbers of pprof's profile.proto.
namespace profile {
enum : std::uint8_t { sample_type = 1, sample, mapping, location, function, string_table, time = 9, default_type = 14 };
}
namespace value_type {
enum : std::uint8_t { type = 1, unit };
}
namespace sample {
enum : std::uint8_t { locations = 1, values, label };
}
namespace label_field {
enum : std::uint8_t { key = 1, text };
}
namespace mapping {
enum : std::uint8_t { id = 1, file = 5, has_functions = 7, has_files, has_lines, has_inline_frames };
}
namespace location {
enum : std::uint8_t { id = 1, mapping, line = 4 };
}
namespace line_field {
enum : std::uint8_t { function = 1, number };
}
namespace function {
enum : std::uint8_t { id = 1, name, system_name, file };
}

constexpr std::uint64_t only_mapping = 1;

// The fields of a message may come in any order, so each table's entry is written when it is first needed.
class Encoder {
 public:
  explicit Encoder(std::string& out) : profile_(out) { text(""); }

  void add_heading(std::string_view program, std::int64_t wall_time) {
    for (const auto& [type, unit] : {std::pair(text("goroutines"), text("count")), {text("pinned"), text("bytes")}}) {
      pbf_writer out(profile_, profile::sample_type);
      out.add_int64(value_type::type, type);
      out.add_int64(value_type::unit, unit);
    }
    profile_.add_int64(profile::default_type, text("goroutines"));
    profile_.add_int64(profile::time, wall_time);
    const std::int64_t file = text(program);
    pbf_writer out(profile_, profile::mapping);
    out.add_uint64(mapping::id, only_mapping);
    out.add_int64(mapping::file, file);
    for (const auto flag :
         {mapping::has_functions, mapping::has_files, mapping::has_lines, mapping::has_inline_frames}) {
      out.add_bool(flag, true);
    }
  }

  void add_sample(const std::vector<Position>& stack, std::array<std::uint64_t, 2> values,
                  const std::map<std::string_view, std::string_view>& labels) {
    std::vector<std::uint64_t> locations;
    std::ranges::transform(stack, std::back_inserter(locations), [&](const Position& at) { return location_of(at); });
    std::vector<std::pair<std::int64_t, std::int64_t>> texts;
    texts.reserve(labels.size());
    for (const auto& [key, value] : labels) {
      texts.emplace_back(text(key), text(value));
    }
    pbf_writer out(profile_, profile::sample);
    out.add_packed_uint64(sample::locations, locations.begin(), locations.end());
    out.add_packed_uint64(sample::values, values.begin(), values.end());
    for (const auto& [key, value] : texts) {
      pbf_writer pair(out, sample::label);
      pair.add_int64(label_field::key, key);
      pair.add_int64(label_field::text, value);
    }
  }

 private:
  // pprof prints names as they are.
  std::int64_t text(std::string_view value) {
    const auto [known, added] = texts_.try_emplace(printable(value), texts_.size());
    if (added) {
      profile_.add_string(profile::string_table, known->first);
    }
    return known->second;
  }

  std::uint64_t function_of(const Position& position) {
    const std::pair names(text(position.function), text(position.file));
    const auto [known, added] = functions_.try_emplace(names, functions_.size() + 1);
    if (added) {
      pbf_writer out(profile_, profile::function);
      out.add_uint64(function::id, known->second);
      out.add_int64(function::name, names.first);
      out.add_int64(function::system_name, names.first);
      out.add_int64(function::file, names.second);
    }
    return known->second;
  }

  std::uint64_t location_of(const Position& position) {
    const std::uint64_t function = function_of(position);
    const auto [known, added] = locations_.try_emplace({function, position.line}, locations_.size() + 1);
    if (added) {
      pbf_writer out(profile_, profile::location);
      out.add_uint64(location::id, known->second);
      out.add_uint64(location::mapping, only_mapping);
      pbf_writer inner(out, location::line);
      inner.add_uint64(line_field::function, function);
      inner.add_int64(line_field::number, position.line);
    }
    return known->second;
  }

  pbf_writer profile_;
  std::unordered_map<std::string, std::int64_t> texts_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::uint64_t> functions_;
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::uint64_t> locations_;
};

}  // namespace

void Profile::add(const Finding& finding) {
  if (finding.kind == Kind::Retracted) {
    std::ranges::for_each(finding.goroutines, [&](GoroutineId id) { goroutines_.erase(id); });
  }
  if (!is_deadlock(finding.kind) && finding.kind != Kind::PileUp && (finding.kind != Kind::Stall || finding.at_exit)) {
    return;
  }
  const auto sureness = [&](const Key& key) {
    return std::pair(key.second == Certainty::Proven, is_deadlock(causes_[key].kind));
  };
  const Key key(finding.id, finding.certainty);
  causes_[key] = {finding.kind, finding.pinned_bytes.value_or(0) / std::max<std::size_t>(finding.goroutines.size(), 1),
                  is_lingering(finding)};
  for (const StackGroup& group : finding.newcomers) {
    if (samples_.empty() || samples_.back().finding != key || samples_.back().stack != group.stack) {
      samples_.push_back({key, group.stack});
    }
    for (const GoroutineId id : group.goroutines) {
      const auto [known, added] = goroutines_.try_emplace(id, samples_.size() - 1);
      if (!added && sureness(key) >= sureness(samples_[known->second].finding)) {
        known->second = samples_.size() - 1;
      }
    }
  }
}

void Profile::add(const Unproven& group) {
  const auto count = std::ranges::count_if(group.goroutines, [&](GoroutineId id) { return !goroutines_.contains(id); });
  groups_.push_back({.count = static_cast<std::uint64_t>(count),
                     .state = group.state,
                     .standing = group.standing,
                     .stack = group.stack.empty() ? std::vector{group.site} : group.stack});
}

std::string Profile::encode(std::string_view program, std::int64_t wall_time) const {
  std::vector<std::uint64_t> counts(samples_.size());
  for (const auto& [id, sample] : goroutines_) {
    ++counts[sample];
  }
  std::string bytes;
  Encoder encoder(bytes);
  encoder.add_heading(program, wall_time);
  for (std::size_t index = 0; index < samples_.size(); ++index) {
    const auto& [key, stack] = samples_[index];
    const Cause& cause = causes_.at(key);
    if (counts[index] > 0) {
      std::map<std::string_view, std::string_view> tags{
          {"finding", key.first}, {"kind", name_of(cause.kind)}, {"certainty", name_of(key.second)}};
      if (cause.lingers) {
        tags.emplace("persistence", "lingers");
      }
      encoder.add_sample(stack, {counts[index], counts[index] * cause.bytes_each}, tags);
    }
  }
  for (const Unproven& group : groups_) {
    if (group.count > 0) {
      encoder.add_sample(group.stack, {group.count, 0},
                         {{"certainty", "unproven"}, {"standing", name_of(group.standing)}, {"state", group.state}});
    }
  }
  std::string compressed;
  boost::iostreams::filtering_ostream(boost::iostreams::gzip_compressor() | boost::iostreams::back_inserter(compressed))
      << bytes;
  return compressed;
}

}  // namespace chanwatch
