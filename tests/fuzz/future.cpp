#include <stdexcept>

#include "base/error.hpp"
#include "static/futures/verify.hpp"
#include "tests/fuzz/targets.hpp"

namespace chanwatch::fuzz {
namespace {

void read_future_input(std::string_view input) {
  const chanwatch::futures::Spec spec = chanwatch::futures::read_spec("input.future", input);
  const checker::System system = chanwatch::futures::compose(spec, chanwatch::futures::scope_of(spec, {})).system;
  try {
    checker::validate(system);
  } catch (const Error& flaw) {
    throw std::logic_error(flaw.what());  // What was accepted must be a valid system.
  }
}

std::vector<std::string> future_seeds() {
  return {
      R"(const most = 1 << 3
type Job struct { id, size int; kind string; reply chan<- []int }
ghost done int
future main(N, M int) {
	jobs := make(chan Job, N%most)
	var wg sync.WaitGroup
	defer wg.Wait()
	replies := make([]chan []int, M)
	for i := range replies {
		replies[i] = make(chan []int, 1)
		wg.Go(worker(jobs))
		jobs <- Job{id: i, size: any(0, N), kind: "big", reply: replies[i]}
	}
	close(jobs)
	assert done <= M || !(N > 0 && len(replies) == M)
}
future worker(jobs <-chan Job) {
next:
	for tries := 0; tries < 2; tries++ {
		select {
		case job, ok := <-jobs:
			if !ok { break next } else if job.kind != "" { done++; job.reply <- append([]int{1, -2}, job.size/2) }
		case timeout:
			continue
		default:
			either { return } or { worker(jobs) }
		}
	}
}
)",
      "\xef\xbb\xbf/* D\xc3\xa9j\xc3\xa0 */\r\nfuture main() {\r\n  c := make(chan struct{}); go t\xc3\xb4t(c, any)\r\n"
      "  for range c {}\r\n}\r\nfuture t\xc3\xb4t(c chan struct{}, n int) { a, b := n, 0; a, b = b, a; close(c) }"};
}

}  // namespace

const Target future{"future", read_future_input, future_seeds};

}  // namespace chanwatch::fuzz
