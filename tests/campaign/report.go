package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
)

type finding struct {
	ID, Kind, Certainty, Proof, Persistence, Message string

	Site struct {
		File, Function string
		Line           int
	}
	Count int
}

func (f finding) where() string {
	return fmt.Sprintf("%s:%d (%s)", f.Site.File, f.Site.Line, f.Site.Function)
}

func (f finding) String() string {
	return fmt.Sprintf("%s %s at %s: %s", f.Certainty, f.Kind, f.where(), f.Message)
}

// selfContradiction is true of the findings that are chanwatch's bugs whatever the program does.
func (f finding) selfContradiction() bool { return f.Kind == "retracted" || f.Kind == "model-mismatch" }

func (f finding) lingers() bool { return f.Persistence == "lingers" }

// merelySuspected is false of whatever rests on a proof, even if it does not count towards chanwatch's status.
func (f finding) merelySuspected() bool {
	return f.Certainty == "suspected" && !f.selfContradiction() && f.Kind != "stranded" && !f.lingers()
}

// A report is what chanwatch wrote as JSON lines.
type report struct {
	findings []finding // The last state of each.
	Pauses   int
	Model    string

	// Of an offline check.
	Properties, Notes map[string]string
	Fragments         struct{ Held, Failed, Unknown int }
	UnknownFragments  []struct{ Name, Reason string } `json:"unknown_fragments"`
}

// readReport returns the findings so far even with an error.
func readReport(path string) (r report, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	for line := range strings.Lines(string(content)) {
		var record struct {
			Type string
			finding
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			return r, fmt.Errorf("%s: %w", path, err)
		}
		switch record.Type {
		case "finding":
			r.findings = append(slices.DeleteFunc(r.findings, func(f finding) bool {
				return f.ID == record.ID && f.Kind == record.Kind && f.Certainty == record.Certainty
			}), record.finding)
		case "summary":
			err := json.Unmarshal([]byte(line), &r)
			return r, err
		}
	}
	return r, fmt.Errorf("%s has no summary, so chanwatch did not finish", path)
}
