package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// In the order of the papers' verdicts, such as NNYY.
var properties = []string{"global-deadlock-freedom", "liveness", "channel-safety", "eventual-reception"}

// A checked is one finished `chanwatch check`.
type checked struct {
	*process
	report
	text    string
	verdict struct {
		Findings, Ignored, Hidden, States, K int

		Properties, Notes   map[string]string
		Control, Parameters string
		Fragments           struct{ Held, Failed, Unknown, Cached int }
		UnknownReasons      map[string]int `json:"unknown_reasons"`
	}
}

func checkInput(t *testing.T, input string, options ...string) *checked {
	t.Helper()
	return checkWithCache(t, t.TempDir(), input, options...)
}

func checkWithCache(t *testing.T, cache, input string, options ...string) *checked {
	t.Helper()
	// The limit only guards against a hang, however loaded the machine is.
	if !slices.Contains(options, "--time-limit") {
		options = append(options, "--time-limit", "1m")
	}
	lines := filepath.Join(t.TempDir(), "findings.jsonl")
	command := exec.Command(chanwatch, slices.Concat([]string{"check", input, "--json", lines}, options)...)
	command.Env = append(os.Environ(), "CHANWATCH_CACHE="+cache)
	if dir, all := strings.CutSuffix(input, "/..."); all {
		command.Dir, command.Args[2] = dir, "./..."
	}
	c := &checked{process: startCommand(t, command)}
	if c.finish().ExitStatus() == statusFailed {
		t.Fatal("check could not do its job")
	}
	written := readFile(t, lines)
	c.report, c.text = parseReport(t, written), c.stdout()
	check(t, json.Unmarshal([]byte(written[strings.LastIndex(strings.TrimSpace(written), "\n")+1:]), &c.verdict))
	return c
}

// letters spells the four verdicts as Y, N or ?.
func (c *checked) letters() (letters string) {
	for _, property := range properties {
		letters += map[string]string{"holds": "Y", "fails": "N", "unknown": "?"}[c.verdict.Properties[property]]
	}
	return letters
}

func (c *checked) wantLetters(t *testing.T, wanted string) {
	t.Helper()
	if c.letters() != wanted {
		t.Errorf("the verdicts are %s, want %s", c.letters(), wanted)
	}
}

// header returns what a comment such as `// classic: YYYY` says.
func (p *program) header(t *testing.T, key string) string {
	t.Helper()
	_, rest, _ := strings.Cut(p.source(t), "\n// "+key+": ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func eachProgram(t *testing.T, pattern string, test func(*testing.T, *program)) {
	files, err := filepath.Glob(pattern + "/main.go")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no programs in %s: %v", pattern, err)
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			t.Parallel()
			test(t, programIn(filepath.Dir(file)))
		})
	}
}

func TestCheckGivesTheBenchmarksVerdicts(t *testing.T) {
	t.Parallel()
	eachProgram(t, "../benchmark/*", func(t *testing.T, p *program) {
		checkInput(t, p.dir).wantLetters(t, p.header(t, "default"))
		c := checkInput(t, p.dir, "--classic")
		c.wantLetters(t, p.header(t, "classic"))
		diverges := p.header(t, "termination") == "fails"
		if diverges != (c.verdict.Properties["termination"] == "fails") {
			t.Errorf("termination is %s", c.verdict.Properties["termination"])
		}
		if diverges {
			wantText(t, "the note on liveness", c.verdict.Notes["liveness"], "only if the loop at main.go")
		}
		if fenced := p.header(t, "control") == "fenced"; fenced != (c.verdict.Control == "fenced" && c.verdict.K > 0) {
			t.Errorf("control is %s, with k = %d", c.verdict.Control, c.verdict.K)
		}
		if diverges || c.letters() != "YYYY" {
			c.wantExit(statusFindings)
		} else {
			c.wantExit(0)
		}
	})
}

// The monitor's cases with a fault that check cannot find. Its property must still not hold.
var beyondCheck = []string{
	"reachable_lock_cycle_in_live_server",   // Only net/http calls the handlers.
	"reachable_struct_seen_by_reflection",   // Its channel is given to fmt.
	"unsafe_select_send_and_deferred_close", // The second fault follows a recovered one.
}

// The clean cases in which check takes a wait for a possible deadlock, as it does not follow the data that ends it.
var doubtedByCheck = map[string]string{
	"clean_flags_cleared_without_a_store":    "<-v.flow",
	"clean_read_lock_released_from_registry": "t.mu.Lock()",
}

func TestCheckOnTheMonitorsCases(t *testing.T) {
	t.Parallel()
	eachProgram(t, "../cases/*", func(t *testing.T, p *program) {
		c, wanted := checkInput(t, p.dir), p.wanted(t)
		if wait, doubted := doubtedByCheck[filepath.Base(p.dir)]; doubted {
			c.wantAtMost(t, p.claimAt(t, "partial-deadlock", wait))
			return
		}
		if len(wanted) == 0 {
			c.wantExactly(t)
			return
		}
		// Other schedules of a faulty program may rightly show other faults.
		for _, fault := range wanted {
			property := "channel-safety"
			if strings.HasSuffix(fault.kind, "deadlock") {
				property = "liveness"
			}
			if c.verdict.Properties[property] == "holds" {
				t.Errorf("%s holds despite the %v", property, fault)
			}
			if !slices.Contains(c.claims(), fault) && !slices.Contains(beyondCheck, filepath.Base(p.dir)) {
				t.Errorf("missing finding: %v", fault)
			}
		}
	})
}

func TestCheckFindsALibrarysFaultsAndNotTheirRepairs(t *testing.T) {
	t.Parallel()
	dir := programIn("testdata/check/library").dir
	c := checkInput(t, dir)
	c.wantExit(statusFindings)
	c.wantExactly(t, slices.Concat(marksIn(t, dir+"/channels.go"), marksIn(t, dir+"/sync.go"))...)
	if c.verdict.Fragments.Unknown != 0 {
		t.Errorf("unknown fragments: %v", slices.Collect(maps.Keys(c.verdict.UnknownReasons)))
	}
	wantText(t, "the report", c.text, "when: len(jobs) = 2", "starts goroutine 2", "returns with the lock still held")
}
