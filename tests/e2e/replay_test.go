package e2e

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The fixtures were written by the first release. They are never made again.
const (
	depotTrace = "../fixtures/v1/depot.trace"
	depotModel = "../fixtures/v1/depot.model"
)

var depot = programIn("../fixtures/v1")

type step struct {
	place
	Goroutine, Peer uint64
	Operation, Time string
	Objects         []string
}

type goroutineState struct {
	ID             uint64
	State, Finding string
	Site           place
	Next           []string
}

// chunksOf returns where each chunk of a trace starts, and then its size.
func chunksOf(trace string) (starts []int) {
	const fileHeader, chunkHeader, sizeField = 24, 40, 16
	for at := fileHeader; at < len(trace); at += chunkHeader + int(binary.LittleEndian.Uint32([]byte(trace[at+sizeField:][:4]))) {
		starts = append(starts, at)
	}
	return append(starts, len(trace))
}

func flipped(content string, at int) string {
	return content[:at] + string([]byte{^content[at]}) + content[at+1:]
}

func TestVersion1FixturesOpenWhole(t *testing.T) {
	t.Parallel()
	live := parseReport(t, readFile(t, "../fixtures/v1/depot.jsonl"))
	for _, options := range [][]string{nil, {"--model", depotModel}} {
		r := replay(t, depotTrace, options...).conclude()
		r.wantExactly(t, depot.wanted(t)...)
		r.wantModel(t, "matches")
		sameFinding := func(one, other finding) bool {
			return one.ID == other.ID && one.Proof == other.Proof && one.Time == other.Time &&
				slices.Equal(one.Goroutines, other.Goroutines) && slices.Equal(one.Stack, other.Stack)
		}
		if s := r.summary; !slices.EqualFunc(r.findings, live.findings, sameFinding) || s.Events != live.summary.Events ||
			s.Steps != live.summary.Steps || len(s.Defects) > 0 {
			t.Errorf("want what the live run gave, got %+v and %+v", r.findings, s)
		}
	}
	p := start(t, chanwatch, "check", depotModel)
	p.wantExit(statusFindings)
	wantText(t, "the stored verdicts", p.stdout(), "double-close", "main.go:26")
}

func TestReplayStreamsFromAPipeWithNoPrivileges(t *testing.T) {
	t.Parallel()
	g := newGuest(t)
	p := g.start(g.copy(chanwatch), "replay", "-", "--json", "-")
	trace := readFile(t, depotTrace)
	starts := chunksOf(trace)
	last := starts[len(starts)-2]
	fmt.Fprint(p.input, trace[:last])
	p.await("findings before the trace's end", func() bool { return len(reportOf(p).claims()) > 0 })
	fmt.Fprint(p.input, trace[last:])
	p.wantExit(statusFindings)
	reportOf(p).wantExactly(t, depot.wanted(t)...)
}

func TestReplayStopsAtATime(t *testing.T) {
	t.Parallel()
	whole := replay(t, depotTrace).conclude()
	fault, proof := whole.findings[0], whole.findings[len(whole.findings)-1]
	alert := depot.line(t, "alerts <- code")
	stuckAlerts := func(r report) (count int) {
		for _, g := range r.goroutines {
			if g.Site.Line == alert && g.State == "chan send" && g.Finding != "" {
				count++
			}
		}
		return count
	}
	if r := replay(t, depotTrace, "--until", "1ns").conclude(); len(r.findings)+r.summary.Events > 0 {
		t.Errorf("want nothing at the start, got %+v", r.summary)
	}
	early := replay(t, depotTrace, "--until", fault.Time).conclude()
	early.wantExactly(t, depot.claimAt(t, "double-close", "// want: double-close"))
	if len(early.goroutines) == 0 || early.goroutines[0].ID != 1 || stuckAlerts(early) > 0 {
		t.Errorf("want main, and nothing stuck yet, got %+v", early.goroutines)
	}
	m := replay(t, depotTrace, "--until", proof.Time)
	if late := m.conclude(); stuckAlerts(late) != 2 || len(late.goroutines) != 4 || late.goroutines[0].State != "sleep" {
		t.Errorf("want main asleep and three stuck, got %+v", late.goroutines)
	}
	wantText(t, "the states", m.stdout(), "goroutine 1: sleep at /src/depot/main.go:47", "proven stuck ["+proof.ID+"]")
}

func operationsOf(steps []step) string {
	var names []string
	for _, s := range steps {
		names = append(names, s.Operation)
	}
	return strings.Join(names, " ")
}

func TestReplayListsHistories(t *testing.T) {
	t.Parallel()
	stuck := replay(t, depotTrace).conclude().findingOnLine(t, depot.line(t, "alerts <- code"))
	life := replay(t, depotTrace, "--goroutine", fmt.Sprint(stuck.Goroutines[0])).conclude().steps
	if operationsOf(life) != "go send wait" || life[0].Peer != stuck.Goroutines[0] || life[1].Line != stuck.Site.Line {
		t.Errorf("want its start, its send and its wait, got %+v", life)
	}
	for _, channel := range []string{stuck.WaitsOn[0], fmt.Sprint("main.go:", depot.line(t, "var alerts"))} {
		uses := operationsOf(replay(t, depotTrace, "--channel", channel).conclude().steps)
		if !strings.HasPrefix(uses, "make") || strings.Count(uses, "send") != 3 || strings.Count(uses, "receive") != 1 ||
			strings.Count(uses, "wait") != 2 {
			t.Errorf("--channel %s gave %q", channel, uses)
		}
	}
	m := replay(t, depotTrace, "--goroutine", "999")
	m.conclude()
	wantText(t, "the warning", m.stderr(), "nothing of that goroutine")
}

func TestACutTraceYieldsWhatIsIntact(t *testing.T) {
	t.Parallel()
	trace := readFile(t, depotTrace)
	starts := chunksOf(trace)
	found := 0
	for index, start := range starts[1 : len(starts)-1] {
		m := replay(t, writeFile(t, tracePath(t), trace[:(start+starts[index+2])/2]))
		status, r := m.finish().ExitStatus(), m.report()
		r.wantAtMost(t, depot.wanted(t)...)
		wantText(t, "the warning", m.stderr(), fmt.Sprint("ends at byte ", start))
		if len(r.claims()) < found || (status == statusInconclusive) != (len(r.claims()) == 0) {
			t.Errorf("a cut after byte %d gave status %d and %v", start, status, r.claims())
		}
		found = len(r.claims())
	}
	if found != len(depot.wanted(t)) {
		t.Errorf("the last cut left %d findings", found)
	}
}

func TestReplayGoesOnAfterDamage(t *testing.T) {
	t.Parallel()
	trace := readFile(t, depotTrace)
	starts := chunksOf(trace)
	leak := depot.claimAt(t, "partial-deadlock", "reply <- 1")
	for index, start := range starts[1 : len(starts)-2] {
		for _, at := range []int{start + 9, (start + 40 + starts[index+2]) / 2} {
			m := replay(t, writeFile(t, tracePath(t), flipped(trace, at)))
			r := m.conclude()
			r.wantAtMost(t, depot.wanted(t)...)
			wantText(t, "the warning", m.stderr(), fmt.Sprintf("bytes %d to %d are damaged", start, starts[index+2]-1))
			if !slices.Contains(r.claims(), leak) {
				t.Errorf("damage at byte %d lost the proof that the last look holds", at)
			}
		}
	}
}

func TestBadTraces(t *testing.T) {
	t.Parallel()
	trace := readFile(t, depotTrace)
	for cause, content := range map[string]string{
		"is empty":                        "",
		"not a chanwatch trace":           "goroutine 1 [running]:\nmain.main()\n",
		"a model, not a trace":            readFile(t, depotModel),
		"format version 254.*reads up to": flipped(trace, 20),
		"ends at byte 100":                trace[:100],
		"damaged in its first record":     flipped(trace, 100),
	} {
		refuses(t, cause, "replay", writeFile(t, tracePath(t), content))
	}
	refuses(t, "No such file", "replay", tracePath(t))
	refuses(t, "Is a directory", "replay", t.TempDir())
	refuses(t, "not a chanwatch trace", "replay", "/dev/zero")
	refuses(t, "not a time", "replay", depotTrace, "--until", "noon")
	refuses(t, "before the recording", "replay", depotTrace, "--until", "2001-01-01T00:00:00Z")
	refuses(t, "names no channel", "replay", depotTrace, "--channel", "alerts")
	refuses(t, "cannot write", "replay", depotTrace, "--html", filepath.Join(tracePath(t), "page"))
}

func TestGoToolPprofOpensTheProfile(t *testing.T) {
	t.Parallel()
	profile := filepath.Join(t.TempDir(), "stuck.pprof")
	scan(t, startReady(t, backlog.binary(t)).pid(), "--model", backlog.model(t), "--pprof", profile).conclude()
	if !strings.HasPrefix(readFile(t, profile), "\x1f\x8b") {
		t.Error("the profile is not gzipped, as its format asks")
	}
	pprof := func(options ...string) string {
		output, err := exec.Command("go", slices.Concat([]string{"tool", "pprof"}, options, []string{profile})...).CombinedOutput()
		check(t, err)
		return strings.Join(strings.Fields(string(output)), " ")
	}
	wantText(t, "the top", pprof("-top", "-cum", "-lines", "-tagfocus=certainty=^proven", "-relative_percentages"), "Type: goroutines", "of 4 total",
		fmt.Sprintf("3 75.00%% main.upload %s:%d", backlog.file(), backlog.line(t, "at: abandoned")), "1 25.00% main.audit")
	wantText(t, "the tags", pprof("-tags"), "): proven", "): unproven", "partial-deadlock")
	wantText(t, "the pinned memory", pprof("-top", "-sample_index=pinned", "-unit=MB"), "of 3.0")
}

func TestAGlobalDeadlocksProfileHasEachGoroutinesOwnStack(t *testing.T) {
	t.Parallel()
	subject := newProgram(t, "standstill", "package main\n\nfunc helper(c chan int) { <-c }\n\n"+
		"func main() {\n\tgo helper(make(chan int))\n\tgo helper(make(chan int))\n\tmake(chan int) <- 1\n}\n")
	profile := filepath.Join(t.TempDir(), "stuck.pprof")
	run(t, "--pprof", profile, subject.binary(t)).conclude()
	top := strings.Join(strings.Fields(succeed(t, "go", "tool", "pprof", "-top", "-cum", profile).stdout()), " ")
	wantText(t, "the top", top, "2 66.67% main.helper", "1 33.33% main.main")
}

func TestPerfettoTimelineHasATrackForEachGoroutine(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "timeline.json")
	r := replay(t, depotTrace, "--perfetto", file).conclude()
	var timeline struct {
		TraceEvents []struct {
			Ph, Name, Cat string
			Tid           uint64
			Dur           float64
			Args          struct{ Name string }
		}
	}
	check(t, json.Unmarshal([]byte(readFile(t, file)), &timeline))
	names, kinds, instants := map[uint64]string{}, map[uint64]string{}, 0
	for _, event := range timeline.TraceEvents {
		switch {
		case event.Name == "thread_name":
			names[event.Tid] = event.Args.Name
		case event.Ph != "M" && names[event.Tid] == "":
			t.Errorf("%+v is on no track", event)
		case event.Ph == "X" && event.Dur > 1e6, event.Ph == "i":
			kinds[event.Tid] += " " + event.Cat
			instants++
		}
	}
	id := r.findingOnLine(t, depot.line(t, "reply <- 1")).Goroutines[0]
	if !strings.HasPrefix(names[id], fmt.Sprintf("goroutine %d (go at main.go:", id)) || kinds[id] != " send finding wait" ||
		instants < r.summary.Events {
		t.Errorf("the stuck goroutine's track is %q with%s, among %d events", names[id], kinds[id], instants)
	}
}
