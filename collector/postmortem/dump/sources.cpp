#include "collector/postmortem/dump/sources.hpp"

#include <utility>

namespace chanwatch::dump {
namespace {

using Kind = Line::Kind;

bool is_heading(Kind kind) { return kind == Kind::Heading || kind == Kind::Profile; }

bool is_frame(Kind kind) {
  return kind == Kind::Call || kind == Kind::Creator || kind == Kind::Location || kind == Kind::Sample ||
         kind == Kind::SampleFrame;
}

}  // namespace

Sources::Source* Sources::find(const std::string& source) {
  const auto known = sources_.find(source);
  return known == sources_.end() ? nullptr : &known->second;
}

void Sources::give(const Line& line, const std::string& source, std::size_t number) {
  last_ = find(source);
  if (last_ == nullptr) {
    last_ = &sources_.emplace(source, Source{Reader(names_, on_traceback_)}).first->second;
  }
  last_->reader.take(line, number);
}

void Sources::take(const Line& line, const std::string& source, std::size_t number) {
  if (const std::optional<Heading> heading = std::exchange(undecided_, std::nullopt)) {
    const Source* known = find(source);
    const bool continues = is_frame(line.kind) && (known == nullptr || !known->reader.expects_frames());
    give(heading->line, continues ? source : heading->source, heading->number);
    last_->lines += !continues || source == heading->source ? 1 : 0;
  }
  const bool is_known = find(source) != nullptr;
  if (!is_known && is_frame(line.kind) && last_ != nullptr && last_->lines < 2 && last_->reader.expects_frames()) {
    unnamed_ = last_;
  }
  if (line.kind == Kind::Loss && !is_known && last_ != nullptr) {
    last_->reader.take(line, number);
  } else if (!is_known && unnamed_ != nullptr) {
    last_ = unnamed_;
    last_->reader.take(line, number);
  } else if (!is_known && is_heading(line.kind)) {
    undecided_ = {{.kind = line.kind, .name = names_.keep(line.name), .number = line.number, .minutes = line.minutes},
                  source,
                  number};
  } else if (is_known || line.kind == Kind::Signal || line.kind == Kind::Asleep) {
    give(line, source, number);
    ++last_->lines;
  }
}

void Sources::finish() {
  if (undecided_) {
    give(undecided_->line, undecided_->source, undecided_->number);
  }
  for (auto& [name, source] : sources_) {
    source.reader.finish();
  }
}

}  // namespace chanwatch::dump
