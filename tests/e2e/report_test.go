package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type place struct {
	File, Function string
	Line           int
}

type relatedPlace struct {
	place
	Role, Message string
}

type finding struct {
	ID, Kind, Certainty, Proof, Operation, Message, Time string

	Site       place
	CreatedAt  place `json:"created_at"`
	Count      int
	Goroutines []uint64
	Stack      []place
	Related    []relatedPlace
	AtExit     bool     `json:"at_exit"`
	WaitsOn    []string `json:"waits_on"`

	PredictedBy string `json:"predicted_by"`
	Persistence string
	onRequest   bool // Whether chanwatch was given --lingering.

	Labels      map[string][]string
	WaitedMS    int `json:"waited_ms"`
	PinnedBytes int `json:"pinned_bytes"`

	origin
	Gained     int
	Suppressed string

	Protocol, Role, Fault, Got string
	Expected                   []string
}

type sessions struct{ Completed, Running, Violated, Unknown int }

type origin struct {
	PID                   int
	Executable, Container string
}

// What watch says of a process.
type processNews struct {
	origin
	Event, Model, Failure string
	Summary               *summary
}

type gateVerdict struct {
	Verdict, Unit string
	Doubts        []string
	Findings      []struct {
		ID, Status string
		Fails      bool
		BaselineID string `json:"baseline_id"`
	}
}

type unprovenGroup struct {
	Count, Growth int
	State, Why    string
	Site          place
	CreatedAt     place `json:"created_at"`
	Route         []string
	Standing      string
	RankReason    string `json:"rank_reason"`
	Goroutines    []uint64
	Stack         []place
	Related       []relatedPlace
	Peers         []string
}

type entry struct {
	Function          string
	Goroutines, Steps int
}

type summary struct {
	Schema, Findings, Goroutines, Events, Dropped, Steps, Pauses int

	Entries            []entry
	StepsByFunction    map[string]int `json:"steps_by_function"`
	Model              string
	DifferingFunctions int `json:"differing_functions"`
	Unproven           []unprovenGroup
	Chains             []struct{ Text, End string }
	Inconclusive       string
	Predictions        []prediction
	Tracing            *tracing
	Cost               *cost
	Defects            []string

	Suppressed, Processes int
	Gate                  *gateVerdict
	Gained                map[string]int
	PilingUp              []string `json:"piling_up"`
	Sessions              sessions
	Properties, Notes     map[string]string
}

type tracing struct {
	Traced []string
	Shed   []shedding
}

type shedding struct {
	Operation   string
	TracedSites int `json:"traced_sites"`
	Sites       int
}

type cost struct {
	ProbeHits     int     `json:"probe_hits"`
	TargetSeconds float64 `json:"target_seconds"`
}

type prediction struct {
	ID, Kind string
	Site     place
	Seen     bool
}

// A report is what --json has written so far.
type report struct {
	findings   []finding // Every line, so a finding that grew is here more than once.
	tracings   []tracing
	steps      []step
	goroutines []goroutineState
	processes  []processNews
	summary    *summary
}

// parseReport ignores a last line that is still being written.
func parseReport(t *testing.T, text string) report {
	t.Helper()
	var r report
	for line := range strings.Lines(text[:strings.LastIndexByte(text, '\n')+1]) {
		decode := func(into any) {
			if err := json.Unmarshal([]byte(line), into); err != nil {
				t.Fatalf("%v in the line %s", err, line)
			}
		}
		var record struct{ Type string }
		decode(&record)
		switch {
		case r.summary != nil:
			t.Fatalf("a line follows the summary: %s", line)
		case record.Type == "summary":
			decode(&r.summary)
		case record.Type == "finding":
			var f finding
			decode(&f)
			r.findings = append(r.findings, f)
		case record.Type == "tracing":
			var state tracing
			decode(&state)
			r.tracings = append(r.tracings, state)
		case record.Type == "step":
			r.steps = append(r.steps, step{})
			decode(&r.steps[len(r.steps)-1])
		case record.Type == "goroutine":
			r.goroutines = append(r.goroutines, goroutineState{})
			decode(&r.goroutines[len(r.goroutines)-1])
		case record.Type == "process":
			r.processes = append(r.processes, processNews{})
			decode(&r.processes[len(r.processes)-1])
		default:
			t.Fatalf("a line of unknown type: %s", line)
		}
	}
	return r
}

// counts says that chanwatch stands by the finding, or admits to a bug of its own.
func (f finding) counts() bool {
	idles := f.Certainty == "proven" && f.Persistence == "lingers" && !f.onRequest
	return (f.Certainty != "suspected" && !idles) || f.Kind == "model-mismatch" || f.Kind == "retracted"
}

func (f finding) wantRelated(t *testing.T, role string, line int) {
	t.Helper()
	if !slices.ContainsFunc(f.Related, func(r relatedPlace) bool { return r.Role == role && r.Line == line }) {
		t.Errorf("no related place %q at line %d among %+v", role, line, f.Related)
	}
}

// A claim is a finding reduced to what a `// want:` mark states.
type claim struct {
	kind string
	file string // Without its directory.
	line int
}

func (c claim) String() string { return fmt.Sprintf("%s at %s:%d", c.kind, c.file, c.line) }

func (p *program) claimAt(t *testing.T, kind, text string) claim {
	t.Helper()
	return claim{kind, "main.go", p.line(t, text)}
}

func (p *program) wanted(t *testing.T) []claim {
	t.Helper()
	return marksIn(t, p.file())
}

func marksIn(t *testing.T, file string) (claims []claim) {
	t.Helper()
	for index, line := range strings.Split(readFile(t, file), "\n") {
		if _, kind, marked := strings.Cut(line, "// want: "); marked {
			claims = append(claims, claim{strings.TrimSpace(kind), filepath.Base(file), index + 1})
		}
	}
	return claims
}

func (r report) claims() (claims []claim) {
	for _, f := range r.findings {
		c := claim{f.Kind, filepath.Base(f.Site.File), f.Site.Line}
		if f.counts() && !slices.Contains(claims, c) {
			claims = append(claims, c)
		}
	}
	return claims
}

func (r report) findingOnLine(t *testing.T, line int) finding {
	t.Helper()
	index := slices.IndexFunc(r.findings, func(f finding) bool { return f.Site.Line == line })
	if index < 0 {
		t.Fatalf("no finding at line %d", line)
	}
	return r.findings[index]
}

func (r report) wantAtMost(t *testing.T, allowed ...claim) {
	t.Helper()
	for _, c := range r.claims() {
		if !slices.Contains(allowed, c) {
			t.Errorf("surplus finding: %v", c)
		}
	}
}

func (r report) wantExactly(t *testing.T, wanted ...claim) {
	t.Helper()
	r.wantAtMost(t, wanted...)
	for _, c := range wanted {
		if !slices.Contains(r.claims(), c) {
			t.Errorf("missing finding: %v", c)
		}
	}
}

func (r report) wantModel(t *testing.T, state string) {
	t.Helper()
	if s := r.summary; s.Model != state || (s.DifferingFunctions > 0) != (state == "differs") {
		t.Errorf("the model is %q with %d differing functions, want %q", s.Model, s.DifferingFunctions, state)
	}
}
