#pragma once

#include <functional>
#include <string_view>

namespace chanwatch {

// Writes all of `text`, or hands it to the WriteQueue if there is one. False, with errno set, if the file has failed.
bool write_to(int descriptor, std::string_view text);

// While one exists, what goes to a pipe, socket or terminal is written by other threads. So a reader that stops
// reading holds up neither the monitors nor the shedding of probes. Make it before any thread that writes.
class WriteQueue {
 public:
  WriteQueue();
  WriteQueue(const WriteQueue&) = delete;
  WriteQueue& operator=(const WriteQueue&) = delete;
  ~WriteQueue();

  // Waits for the readers. After a signal to end, it waits only while they go on reading. False if anything was lost.
  bool finish();

  static bool is_full();  // Some reader is so far behind that text is being dropped.
};

// Runs a command with a queue. Lost output makes it fail, unless it has findings.
int with_write_queue(const std::function<int()>& command);

}  // namespace chanwatch
