package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestJudgingReports(t *testing.T) {
	line := func(id, kind, certainty, function string) string {
		return `{"type":"finding","id":"` + id + `","kind":"` + kind + `","certainty":"` + certainty +
			`","site":{"function":"` + function + `"}}` + "\n"
	}
	const summary = `{"type":"summary","findings":1,"goroutines":9,"pauses":5}` + "\n"
	leak := line("a", "partial-deadlock", "proven", "main.plantedLeak")
	other := line("b", "partial-deadlock", "proven", "main.wait_1")
	lingering := strings.NewReplacer(`"site"`, `"persistence":"lingers","site"`).Replace
	for _, c := range []struct {
		name, lines              string
		planted                  bool
		problems, contradictions int
	}{
		{"nothing", "", false, 0, 0},
		{"suspected", line("c", "stall", "suspected", "main.wait_1"), false, 0, 0},
		{"proven, then grown", other + other, false, 1, 0},
		{"suspected mismatch", line("d", "model-mismatch", "suspected", "main.wait_1"), false, 1, 1},
		{"stranded", line("e", "stranded", "proven", "main.wait_1"), false, 1, 0},
		{"lingering", lingering(other), false, 1, 0},
		{"planted and only lingering", lingering(leak), true, 2, 0},
		{"planted and found", leak, true, 0, 0},
		{"planted and missed", other, true, 2, 0},
		{"planted and retracted", leak + line("a", "retracted", "proven", "main.plantedLeak"), true, 1, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, err := readReport(reportFile(t, c.lines+summary))
			if err != nil || r.Pauses != 5 {
				t.Fatalf("got %+v and the error %v, want 5 pauses", r, err)
			}
			if problems := judge(r.findings, c.planted); len(problems) != c.problems {
				t.Errorf("the problems are %q, want %d", problems, c.problems)
			}
			if n := listFindings(io.Discard, r.findings); n != c.contradictions {
				t.Errorf("%d findings fail a standard library run, want %d", n, c.contradictions)
			}
		})
	}
	if r, err := readReport(reportFile(t, other)); err == nil || len(r.findings) != 1 {
		t.Errorf("without a summary, got %+v and the error %v; want the finding and an error", r, err)
	}
}

func reportFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}
