#include "tools/session.hpp"

#include <poll.h>

#include <algorithm>
#include <array>

#include "collector/host.hpp"
#include "report/error.hpp"
#include "report/printable.hpp"
#include "tools/console.hpp"
#include "tools/models.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t batch_size = 4096;
constexpr int batches_between_looks = 64;
constexpr int idle_milliseconds = 10;

std::string standard_prefix(const GoBinary& binary) {
  const CompiledFunction* main = binary.function_named("runtime.main");
  const std::vector<SourceFrame> frames = main == nullptr ? std::vector<SourceFrame>() : binary.frames_at(main->entry);
  return frames.empty() ? "" : std::string(frames.back().file.substr(0, frames.back().file.rfind("runtime/")));
}

}  // namespace

void require_probing() {
  for (const HostCheck& check : check_probing()) {
    if (!check.ok) {
      throw Error("cannot use probes: " + check.detail, check.remedy);
    }
  }
}

Session::Session(const Process& process, const WatchOptions& options, Output& output, bool from_start)
    : process_(process),
      options_(options),
      output_(output),
      inspector_(process),
      model_(obtain_model(options, process.binary())),
      subject_{process.binary(), standard_prefix(process.binary()), model_.get(),
               model_ == nullptr ? CodeMatch() : match_model(*model_, process.binary())},
      monitor_(subject_, from_start),
      batch_(batch_size) {
  if (model_ == nullptr) {
    console::note("with no --src or --model, only channel faults and waits on nil channels can be found");
  }
}

void Session::start() {
  tracer_ = std::make_unique<Tracer>(process_, Tracer::Options{options_.ring_bytes, options_.drop_one_in});
  complete_from_ = monotonic_now();
  output_.begin();
}

// Returns whether it got to the end of the queue.
bool Session::drain() {
  // A fault is explained by the events before it, which are queued by the time that it is.
  std::vector<cw_fault> faults;
  while (faults.size() < batch_size) {
    const std::optional<cw_fault> fault = tracer_->pop_fault();
    if (!fault) {
      break;
    }
    faults.push_back(*fault);
  }
  std::size_t count = batch_size;
  for (int round = 0; round < batches_between_looks && count == batch_size; ++round) {
    count = tracer_->pop_events(batch_);
    const auto end = std::remove_if(batch_.data(), batch_.data() + count, [&](const cw_event& event) {
      return event.time < complete_from_ || event.time > complete_until_;
    });
    monitor_.on_events({batch_.data(), end});
  }
  for (const cw_fault& fault : faults) {
    monitor_.on_fault(fault);
  }
  return count < batch_size && faults.size() < batch_size;
}

void Session::publish() {
  for (const Finding& finding : monitor_.take_findings()) {
    output_.write(finding);
  }
}

Summary Session::watch(Signals& signals, const OnSignal& on_signal, std::optional<std::uint64_t> deadline) {
  for (bool going_on = true; going_on && !process_.exited() && (!deadline || monotonic_now() < *deadline);) {
    bool idle = drain();
    if (const Request request = monitor_.request(); monotonic_now() >= request.time) {
      Snapshot snapshot = request.pause ? inspector_.stop_and_look() : inspector_.look();
      if (process_.replaced()) {
        console::warning("the process has started another program with exec, which is not monitored");
        break;
      }
      drain();
      // A dying process loses its memory page by page.
      if (!process_.exited()) {
        monitor_.on_snapshot(std::move(snapshot), request.pause);
      }
      idle = false;
    }
    publish();
    std::array<pollfd, 2> sources{{{signals.descriptor(), POLLIN, 0}, {process_.exit_descriptor(), POLLIN, 0}}};
    poll(sources.data(), sources.size(), idle ? idle_milliseconds : 0);
    while (const std::optional<signalfd_siginfo> signal = signals.next()) {
      going_on = on_signal(*signal) && going_on;
    }
  }
  complete_until_ = monotonic_now();
  tracer_->finish();
  while (!drain()) {
  }
  monitor_.on_end();
  publish();
  if (tracer_->lost_faults() > 0) {
    console::warning(counted(tracer_->lost_faults(), "channel fault") + " came too fast to be recorded");
  }
  Summary summary = monitor_.summary();
  summary.dropped = tracer_->lost();
  output_.write(summary);
  return summary;
}

}  // namespace chanwatch
