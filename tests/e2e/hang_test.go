package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var hang = programIn("../services/hang")

// startHang returns the process, and the address that never reads.
func startHang(t *testing.T, binary, way string) (*process, string) {
	t.Helper()
	target := start(t, binary, way)
	return target, strings.TrimSpace(target.awaitLine("ready"))
}

func (r report) groupAt(t *testing.T, mark string) unprovenGroup {
	t.Helper()
	index := slices.IndexFunc(r.summary.Unproven, func(g unprovenGroup) bool { return g.Site.Line == hang.line(t, mark) })
	if index < 0 {
		t.Fatalf("no group is %s, among %+v", mark, r.summary.Unproven)
	}
	return r.summary.Unproven[index]
}

func (g unprovenGroup) wantOnly(t *testing.T, role, function, mark string) {
	t.Helper()
	if len(g.Related) != 1 || g.Related[0].Role != role || g.Related[0].Function != function || g.Related[0].Line != hang.line(t, mark) {
		t.Errorf("want only the %s %s %s, got %+v", role, function, mark, g.Related)
	}
}

func wantOpening(t *testing.T, m *monitor, parts ...string) {
	t.Helper()
	first, _, _ := strings.Cut(m.stdout(), "\n")
	wantText(t, "the first line", first, parts...)
}

func wantSocketChain(t *testing.T, r report, peer string) {
	t.Helper()
	writer := r.summary.Unproven[0]
	if writer.Site.Line != hang.line(t, "at: write") || !slices.Equal(writer.Peers, []string{peer}) || len(writer.Stack) < 4 {
		t.Errorf("want the writer to %s first, with its stack, got %+v", peer, writer)
	}
	wantText(t, "its reason", writer.RankReason, "161 goroutines wait for it", "it holds hub.mu")
	r.groupAt(t, "at: publish").wantOnly(t, "holder", "main.(*hub).flush", "at: flush")
	want := fmt.Sprintf("161 goroutines wait for hub.mu, which goroutine %d holds while it writes to %s, whose send queue is full",
		writer.Goroutines[0], peer)
	if len(r.summary.Chains) != 1 || !strings.HasPrefix(r.summary.Chains[0].Text, want) || r.summary.Chains[0].End != "socket" {
		t.Errorf("want the one chain %q, got %+v", want, r.summary.Chains)
	}
}

func TestAStrippedProcessIsExplainedInEveryRelease(t *testing.T) {
	t.Parallel()
	forEachToolchain(t, func(t *testing.T, g toolchain) {
		binary := filepath.Join(t.TempDir(), "hang")
		dir := newProgram(t, "hang", hang.source(t)).dir
		writeFile(t, filepath.Join(dir, "go.mod"), "module hang\n\ngo 1.21\n")
		g.succeed(t, g.path, "-C", dir, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary)
		target, peer := startHang(t, binary, "socket")
		m := scan(t, target.pid())
		r := m.conclude()
		wantSocketChain(t, r, peer)
		wantOpening(t, m, r.summary.Chains[0].Text, " bytes)")
		wantText(t, "the report", m.stdout(), "label tenant=acme", "Goroutines not listed: 20")
		if r.summary.Pauses != 0 || strings.Contains(m.stdout(), "main.work") {
			t.Errorf("want no pause, and the workers folded:\n%s", m.stdout())
		}
	})
}

func TestEveryWayOfLookingGivesTheChain(t *testing.T) {
	t.Parallel()
	target, peer := startHang(t, hang.binary(t), "socket")
	trace := filepath.Join(t.TempDir(), "trace")
	wantSocketChain(t, attach(t, target, "--duration", "1s", "--record", trace).conclude(), peer)
	wantSocketChain(t, startMonitor(t, "replay", statusFindings, []string{trace}).conclude(), peer)
	wantSocketChain(t, scan(t, "--core", gcore(t, target), "--exe", hang.binary(t)).conclude(), peer)

	target.signal(syscall.SIGQUIT)
	target.await("its end", target.hasEnded)
	m := scanDump(t, target.stderr())
	r := m.conclude()
	wantOpening(t, m, "161 goroutines wait for a lock, which goroutine", "may hold while it waits on a socket")
	r.groupAt(t, "at: publish").wantOnly(t, "possible-holder", "main.(*hub).flush", "at: write")
	if r.findings[0].Site.Line != hang.line(t, "at: write") {
		t.Errorf("the dump's first finding is at %+v", r.findings[0].Site)
	}
}

func TestAHolderThatRunsIsNamedWithNoPause(t *testing.T) {
	t.Parallel()
	target, _ := startHang(t, hang.binary(t), "spin")
	m := scan(t, target.pid())
	r := m.conclude()
	// On a crowded machine it may not be preempted in time to be certain.
	if related := r.groupAt(t, "at: publish").Related; len(related) == 0 || related[0].Line != hang.line(t, "at: compute") {
		t.Errorf("want compute, got %+v", related)
	}
	wantOpening(t, m, "161 goroutines wait for hub.mu", "while it runs in main.(*hub).compute")
	if r.summary.Pauses != 0 {
		t.Errorf("it took %d pauses", r.summary.Pauses)
	}
}

func TestALockThatNobodyHoldsNamesTheEarlyReturn(t *testing.T) {
	t.Parallel()
	target, _ := startHang(t, hang.binary(t), "leak")
	m := scan(t, target.pid())
	m.conclude().groupAt(t, "at: publish").wantOnly(t, "possible-holder", "main.(*hub).check", "at: check")
	wantOpening(t, m, "no live goroutine seems to hold", "main.(*hub).check can return at "+hang.where(t, "at: early return"))
}

func TestACycleThroughAReaderAndAChannel(t *testing.T) {
	t.Parallel()
	target, _ := startHang(t, hang.binary(t), "cycle")
	m := scan(t, target.pid())
	r := m.conclude()
	r.groupAt(t, "at: reindex").wantOnly(t, "holder", "main.(*hub).announce", "at: announce")
	if len(r.summary.Chains) != 1 || r.summary.Chains[0].End != "cycle" {
		t.Errorf("want one cycle, got %+v", r.summary.Chains)
	}
	wantOpening(t, m, "the readers of hub.index", "for reading", "send on hub.events", "would receive from")

	// A proof has the holder too.
	proven := scan(t, target.pid(), "--model", hang.model(t)).conclude().findingOnLine(t, hang.line(t, "at: reindex"))
	proven.wantRelated(t, "holder", hang.line(t, "at: announce"))
}

func TestAHealthyProcessIsFoldedUnlessAllIsAsked(t *testing.T) {
	t.Parallel()
	target, _ := startHang(t, hang.binary(t), "healthy")
	profile := filepath.Join(t.TempDir(), "profile")
	m := scan(t, target.pid(), "--pprof", profile)
	r := m.conclude()
	if len(r.summary.Chains) != 0 || strings.Count(m.stdout(), "\n") > 6 || strings.Contains(m.stdout(), "main.work") {
		t.Errorf("want a few lines and no chain:\n%s", m.stdout())
	}
	total := 0
	for _, group := range r.summary.Unproven {
		total += group.Count
		if group.Standing == "suspect" {
			t.Errorf("%+v is blamed", group)
		}
	}
	top, err := exec.Command("go", "tool", "pprof", "-top", "-cum", profile).CombinedOutput()
	check(t, err)
	wantText(t, "the profile", string(top), fmt.Sprintf("of %d total", total), "main.work", "net/http.(*Server).Serve")
	all := scan(t, target.pid(), "--all")
	all.conclude()
	wantText(t, "the whole list", all.stdout(), "200 chan receive at", "it runs only the standard library", "no proof: ")
}

func TestPageOpensWithTheChain(t *testing.T) {
	t.Parallel()
	needTool(t, "chromium")
	target, peer := startHang(t, hang.binary(t), "socket")
	file := pageFile(t)
	scan(t, target.pid(), "--html", file).conclude()
	b := openPage(t, file)
	b.wantText(".verdict.suspected", "161 goroutines are held up")
	b.wantText(".chain h2", "161 goroutines wait for hub.mu", "writes to "+peer)
	b.wantText(".chain .waiter", "161 goroutines", hang.where(t, "at: write"))
	b.wantText(".chain .object", "hub.mu", peer)
	b.wantText(".chain .edge", "held by")
	b.wantText(".chain .marked", "at: flush")
	b.wantLegible()
	b.wantCount(".likeliest .stack li", 0)
	b.expand(".likeliest .stack")
	b.wantText(".likeliest .stack li", "internal/poll.(*FD).Write")
}
