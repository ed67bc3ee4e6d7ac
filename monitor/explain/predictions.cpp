#include "monitor/explain/predictions.hpp"

#include "base/go_names.hpp"
#include "report/check_report.hpp"

namespace chanwatch {
namespace {

// Whether a wait stops the whole program, or ends at a shutdown, depends on what else happens to be running.
Kind family_of(Kind kind) { return is_deadlock(kind) ? Kind::PartialDeadlock : kind; }

// The binary may have been built with -trimpath, or from another checkout.
bool is_same_place(const Position& one, const Position& other) {
  return one.line == other.line &&
         (one.file == other.file || (base_name(one.file) == base_name(other.file) &&
                                     package_of(source_name(one.function)) == package_of(source_name(other.function))));
}

}  // namespace

Predictions::Predictions(const Subject& subject) {
  // The lines of other code mean nothing here.
  if (subject.model == nullptr || !subject.match.differing.empty()) {
    return;
  }
  const CheckReport report = deserialise(subject.model->offline).value_or(CheckReport{});
  for (const Finding& finding : report.findings) {
    if (finding.kind != Kind::UnreceivedMessage && finding.kind != Kind::NonTermination) {
      entries_.push_back(
          {{finding.id, finding.kind, finding.site}, finding.ignored.has_value() || finding.persistence == "lingers"});
    }
  }
}

void Predictions::compare(Finding& finding) {
  for (auto& [prediction, quiet] : entries_) {
    if (family_of(prediction.kind) == family_of(finding.kind) && is_same_place(prediction.site, finding.site)) {
      prediction.seen = true;
      quiet = quiet && is_lingering(finding);
      if (finding.predicted_by.empty() || prediction.id == finding.id) {
        finding.predicted_by = prediction.id;
      }
    }
  }
}

std::vector<Prediction> Predictions::list() const {
  std::vector<Prediction> listed;
  for (const auto& [prediction, quiet] : entries_) {
    if (!quiet) {
      listed.push_back(prediction);
    }
  }
  return listed;
}

}  // namespace chanwatch
