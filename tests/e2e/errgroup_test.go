package e2e

import (
	"slices"
	"testing"
)

// A site is the innermost frame outside the standard library, which here is errgroup's. So this goes by the stacks.
func TestErrgroup(t *testing.T) {
	t.Parallel()
	needProbes(t)
	crawl := programIn("../services/crawl")
	stuck := map[int]int{crawl.line(t, "stuck: no room"): 2, crawl.line(t, "stuck: never done"): 1}
	m := run(t, "--model", crawl.model(t), "--", crawl.binary(t))
	for line, count := range stuck {
		m.awaitFinding("a proof for each marked line", func(f finding) bool {
			return f.Certainty == "proven" && f.Count == count && !f.AtExit && f.passesThrough(crawl.file(), line)
		})
	}
	for _, f := range m.conclude().findings {
		marked := func(frame place) bool { return frame.File == crawl.file() && stuck[frame.Line] > 0 }
		if f.counts() && !slices.ContainsFunc(f.Stack, marked) {
			t.Errorf("surplus finding: %+v", f)
		}
	}
	wantText(t, "the program's output", m.stdout(), "released: out of input")
}

func (f finding) passesThrough(file string, line int) bool {
	return slices.ContainsFunc(f.Stack, func(frame place) bool { return frame.File == file && frame.Line == line })
}
