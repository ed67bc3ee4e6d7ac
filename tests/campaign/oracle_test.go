package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestJudgingVerdicts(t *testing.T) {
	for _, c := range []struct {
		name, summary, did, verdict string
		wrong                       bool
	}{
		{"ends and holds", `"properties":{"liveness":"holds"},"fragments":{"held":1}`, "r = -1", "holds", false},
		{"hangs and is live", `"properties":{"liveness":"holds"},"fragments":{"failed":1}`, hung, "fails", true},
		{"hangs and passes", `"properties":{"liveness":"unknown"},"fragments":{"held":2}`, hung, "holds", true},
		{"hangs and is unknown", `"properties":{"liveness":"unknown"},"fragments":{"held":2,"unknown":1}`, hung, "unknown", false},
		{"panics and is safe", `"properties":{"channel-safety":"holds"},"fragments":{"failed":1}`, misused, "fails", true},
		{"panics and is only live", `"properties":{"liveness":"holds","channel-safety":"fails"},"fragments":{"failed":1}`, misused, "fails", false},
		{"breaks a formula that holds", `"properties":{"ltl":"holds"}`, "r = 3", "holds", true},
		{"breaks a formula that fails", `"properties":{"ltl":"fails"}`, "r = 3", "fails", false},
	} {
		r, err := readReport(reportFile(t, `{"type":"summary",`+c.summary+"}\n"))
		if err != nil {
			t.Fatal(err)
		}
		if verdict, wrong := judgeVerdicts(r, c.did, r.Properties["ltl"] != ""); verdict != c.verdict || (wrong != "") != c.wrong {
			t.Errorf("%s: the verdict is %q, and the problem %q", c.name, verdict, wrong)
		}
	}
}

func TestNoRunContradictsItsVerdict(t *testing.T) {
	var table strings.Builder
	slice := "^(stale_tick|overwritten_lock|library_panic|buffer_of_zero|long_chain|ltl:(append_twice|nil_panic|empty_pointers))/"
	if status := campaign([]string{"verdicts", "-only", slice}, &table); status != 0 {
		t.Errorf("the campaign's status is %d", status)
	}
	// The slice would show nothing if no program misbehaved, or if no verdict were given.
	for _, row := range []string{`faulty .* hung `, `faulty .* panicked `, `correct .* holds `, `ltl:.* fails `} {
		if !regexp.MustCompile(row).MatchString(table.String()) {
			t.Errorf("no row matches %q", row)
		}
	}
	t.Log("\n" + table.String())
}
