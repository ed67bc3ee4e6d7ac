package rig

import (
	"encoding/json"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Monitor is a running `chanwatch attach`.
type Monitor struct {
	*Process
	AttachTime time.Duration

	records transcript
}

// Attach returns once chanwatch, with the service's model and any further options, says that it is watching.
func (s *Service) Attach(options ...string) *Monitor {
	m := new(Monitor)
	arguments := []string{"attach", strconv.Itoa(s.Pid()), "--model", s.model, "--json", "-"}
	command := exec.Command(chanwatch, append(arguments, options...)...)
	command.Stdout = &m.records
	begun := time.Now()
	m.Process = Start(command)
	m.Await("watching process")
	m.AttachTime = time.Since(begun)
	return m
}

// Findings are those reported so far. Of a group that grew, only the last report counts.
func (m *Monitor) Findings() (findings []Finding) {
	positions := map[string]int{}
	for _, finding := range decode[Finding](m, "finding") {
		if position, seen := positions[finding.ID]; seen {
			findings[position] = finding
		} else {
			positions[finding.ID] = len(findings)
			findings = append(findings, finding)
		}
	}
	return findings
}

// Detach ends chanwatch as Ctrl-C does.
func (m *Monitor) Detach() Summary {
	m.End(syscall.SIGINT)
	summaries := decode[Summary](m, "summary")
	if len(summaries) != 1 {
		m.Fail("%v, with %d summaries", m.command.ProcessState, len(summaries))
	}
	return summaries[0]
}

func decode[T any](m *Monitor, recordType string) (records []T) {
	for line := range strings.Lines(m.records.String()) {
		if !strings.HasSuffix(line, "\n") {
			break // The rest of it is on its way.
		}
		var header struct{ Type string }
		Check(json.Unmarshal([]byte(line), &header))
		if header.Type == recordType {
			var record T
			Check(json.Unmarshal([]byte(line), &record))
			records = append(records, record)
		}
	}
	return records
}
