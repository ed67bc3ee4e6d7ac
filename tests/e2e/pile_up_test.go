package e2e

import (
	"path/filepath"
	"slices"
	"strings"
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

// The watches mostly sleep, so all of them run at once.
func TestPileUpsFailACanaryAndHealthyGrowthDoesNot(t *testing.T) {
	baseline := writeFile(t, filepath.Join(t.TempDir(), "stable.jsonl"), `{"type":"summary"}`)
	gate := func(scenes string, options ...string) *monitor {
		return attach(t, startSwell(t, scenes), append(options, longEnough, anyPause, "--baseline", baseline)...)
	}
	healthy := map[string]*monitor{}
	for _, scenes := range []string{"pool bursts rising", "slow", "events", "remote echo unix", "idle", "remote push", "sockets", "streams"} {
		healthy[scenes] = gate(scenes)
	}
	broken := []struct{ scenes, mark, why string }{
		{"remote events tenth", "ticker", "no rise in served clients"},
		{"retry", "retry", "no rise in served clients"},
		{"wander", "wander", "keep running"},
		{"fed", "fed", "no rise in served clients"},
		{"lock", "lock", "has stopped"},
		{"remote reply", "reply", "clients get no answer"},
		{"remote polling", "polling", "clients get no answer"},
		{"remote gone", "gone", "no rise in served clients"},
		{"dials", "dials", "calls get no answer"},
		{"remote proxy", "calls", "calls get no answer"},
	}
	var watches []*monitor
	var traces []string
	for _, each := range broken {
		traces = append(traces, tracePath(t))
		watches = append(watches, gate(each.scenes, "--record", traces[len(traces)-1]))
	}
	bodies := gate("bodies")

	for scenes, m := range healthy {
		if status := m.finish().ExitStatus(); status != 0 || len(m.report().findings) > 0 {
			t.Errorf("%s ended with status %d:\n%s", scenes, status, m.stdout())
		}
	}
	for index, each := range broken {
		for _, m := range []*monitor{watches[index], nil} {
			if m == nil {
				m = replay(t, traces[index], "--baseline", baseline)
			}
			m.wantExit(statusFindings)
			m.report().wantPileUp(t, each.mark, each.why)
		}
	}
	bodies.wantExit(statusFindings)
	wantText(t, "the text", bodies.stdout(), "pile-up: ", "have piled up", "body of an HTTP response", "gate: fail")
}

func TestAPileUpCountsOnlyWhenItIsAskedFor(t *testing.T) {
	page := filepath.Join(t.TempDir(), "page.html")
	config := writeFile(t, filepath.Join(t.TempDir(), "chanwatch.toml"),
		"[[suppress]]\nfunction = \"main.tick\"\nkind = \"pile-up\"\nreason = \"known\"\n")
	slow, fast := startSwell(t, "tenth"), startSwell(t, "ticker")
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
