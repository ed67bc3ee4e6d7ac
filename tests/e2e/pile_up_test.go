package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

var swell = programIn("../services/swell")

const longEnough = "--duration=12s"

func startSwell(t *testing.T, scenes string) *process {
	t.Helper()
	target := start(t, swell.binary(t), strings.Fields(scenes)...)
	target.awaitLine("ready")
	return target
}

// pileUps returns those that had not stopped by the end.
func (r report) pileUps() []finding {
	return slices.DeleteFunc(slices.Clone(r.findings), func(f finding) bool {
		return f.Kind != "pile-up" || !slices.Contains(r.summary.PilingUp, f.ID)
	})
}

func (r report) wantPileUp(t *testing.T, mark, why string) {
	t.Helper()
	line := swell.line(t, "// at: "+mark)
	if !slices.ContainsFunc(r.pileUps(), func(f finding) bool {
		return f.Site.Line == line && f.Certainty == "suspected" && strings.Contains(f.Message, why)
	}) {
		t.Errorf("no pile-up at line %d says %q", line, why)
	}
}

// The watches mostly sleep, so several run at once. Too many would starve one another's targets as they start.
func TestPileUpsFailACanaryAndHealthyGrowthDoesNot(t *testing.T) {
	t.Parallel()
	baseline := writeFile(t, filepath.Join(t.TempDir(), "stable.jsonl"), `{"type":"summary"}`)
	swell.binary(t)
	var watches sync.WaitGroup
	defer watches.Wait()
	running := make(chan struct{}, 6)
	gate := func(scenes string, check func(t *testing.T, m *monitor)) {
		running <- struct{}{}
		watches.Add(1)
		go func() {
			defer func() { <-running; watches.Done() }()
			t.Run(scenes, func(t *testing.T) {
				trace := tracePath(t)
				check(t, attach(t, startSwell(t, scenes), longEnough, anyPause, "--baseline", baseline, "--record", trace))
				check(t, replay(t, trace, "--baseline", baseline))
			})
		}()
	}

	for _, scenes := range []string{"pool bursts rising", "slow", "events", "remote echo unix", "idle", "remote push",
		"sockets", "peers", "remote relay", "remote tls"} {
		gate(scenes, func(t *testing.T, m *monitor) {
			if status := m.finish().ExitStatus(); status != 0 || len(m.report().findings) > 0 {
				t.Errorf("it ended with status %d:\n%s", status, m.stdout())
			}
		})
	}
	for _, each := range []struct{ scenes, mark, why string }{
		{"remote events third", "ticker", "no rise in served clients"},
		{"retry", "retry", "no rise in served clients"},
		{"wander", "wander", "keep running"},
		{"fed", "fed", "no rise in served clients"},
		{"lock", "lock", "has stopped"},
		{"remote reply", "reply", "clients get no answer"},
		{"remote tlsreply", "reply", "clients get no answer"},
		{"remote polling", "polling", "clients get no answer"},
		{"remote gone", "gone", "no rise in served clients"},
		{"dials", "dials", "calls get no answer"},
		{"remote proxy", "calls", "calls get no answer"},
	} {
		gate(each.scenes, func(t *testing.T, m *monitor) {
			m.wantExit(statusFindings)
			m.report().wantPileUp(t, each.mark, each.why)
		})
	}
	for scenes, why := range map[string]string{"bodies": "body of an HTTP response", "remote events unpooled": "idle HTTP connection"} {
		gate(scenes, func(t *testing.T, m *monitor) {
			m.wantExit(statusFindings)
			wantText(t, "the text", m.stdout(), "pile-up: ", "have piled up", why, "gate: fail")
		})
	}
	for scenes, why := range map[string]string{
		"remote events retry": "nothing shows that they belong",
		"remote streams":      "streams on a shared connection",
		"batches":             "too unevenly",
		"remote capped":       "none has got any further",
		"remote mute":         "whether their clients got an answer",
	} {
		gate(scenes, func(t *testing.T, m *monitor) { m.wantDoubt(why) })
	}
}

func TestAPileUpCountsOnlyWhenItIsAskedFor(t *testing.T) {
	t.Parallel()
	page := filepath.Join(t.TempDir(), "page.html")
	config := writeFile(t, filepath.Join(t.TempDir(), "chanwatch.toml"),
		"[[suppress]]\nfunction = \"main.tick\"\nkind = \"pile-up\"\nreason = \"known\"\n")
	slow, fast := startSwell(t, "third"), startSwell(t, "ticker")
	plain := attach(t, slow, longEnough, anyPause, "--html", page)
	sameTrace, fastTrace := tracePath(t), tracePath(t)
	suppressed := attach(t, slow, longEnough, anyPause, "--fail-on", "pile-up", "--config", config, "--record", sameTrace)
	asked := attach(t, fast, longEnough, anyPause, "--fail-on", "pile-up", "--record", fastTrace)
	served := attach(t, fast, anyPause, "--metrics", "0")
	metrics := served.exporter()
	attach(t, slow, "--duration", "1s", "--fail-on", "pile-up").wantDoubt("to tell a pile-up")

	plain.conclude().wantPileUp(t, "ticker", "keep running")
	wantText(t, "the page", readFile(t, page), "have piled up")
	suppressed.wantExit(0)
	asked.wantExit(statusFindings)
	for trace, want := range map[string][]string{sameTrace: {"pass", "known"}, fastTrace: {"fail", "faster"}} {
		again := replay(t, trace, "--baseline", plain.json)
		again.finish()
		again.report().wantGate(t, want[0], want[1])
	}
	replay(t, fastTrace, "--baseline", plain.json, "--fail-on", "partial-deadlock").wantExit(0)

	served.await("the metric", func() bool { return metrics.sum("piled_up_goroutines", `function="main.tick"`) > 20 })
	served.signal(syscall.SIGINT)
	served.conclude()
}
