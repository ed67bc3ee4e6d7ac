package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chanwatch/tools/bench/services/internal/rig"
)

// A planting is what became of a planted deadlock.
type planting struct {
	proof   string // Empty if there was none.
	elapsed time.Duration
	reason  string // Why there was none.
	summary rig.Summary
}

// Each service keeps its deadlock in a file of this name.
func inFault(place rig.Place) bool {
	return filepath.Base(place.File) == "fault.go" && strings.HasPrefix(place.Function, "main.")
}

func isPlanted(f rig.Finding) bool { return f.Kind == "partial-deadlock" && inFault(f.Site) }

// note keeps the findings that nobody planted.
func (r *result) note(summary rig.Summary, findings []rig.Finding) {
	if summary.Model != "matches" {
		rig.Check(fmt.Errorf("%s: the summary's model is %q, not \"matches\"", r.Name, summary.Model))
	}
	for _, finding := range findings {
		if !slices.ContainsFunc(r.surplus, func(f rig.Finding) bool { return f.ID == finding.ID }) {
			r.surplus = append(r.surplus, finding)
		}
	}
}

func (r *result) launchAndAttach() (*rig.Service, *rig.Monitor) {
	service := r.Launch()
	time.Sleep(*settle)
	monitor := service.Attach()
	r.attachTimes = append(r.attachTimes, monitor.AttachTime)
	time.Sleep(*startUp + *settle)
	return service, monitor
}

// watchSteadily gets chanwatch's own account of its cost, from a run with no turns to disturb its clock.
func (r *result) watchSteadily() {
	service, monitor := r.launchAndAttach()
	defer service.Close()
	time.Sleep(*steady)
	summary := monitor.Detach()
	r.steady = &summary
	r.note(summary, monitor.Findings())
}

func (r *result) plant() {
	service, monitor := r.launchAndAttach()
	defer service.Close()
	early := monitor.Findings()

	p := new(planting)
	begun := time.Now()
	service.Ask("plant")
	for p.proof == "" && p.elapsed < *proofWait {
		time.Sleep(20 * time.Millisecond)
		p.elapsed = time.Since(begun)
		for _, f := range monitor.Findings() {
			if isPlanted(f) && f.Certainty == "proven" {
				p.proof = f.Proof
			}
		}
	}
	p.summary = monitor.Detach()
	findings := monitor.Findings()
	if p.proof == "" {
		p.reason = whyUnproven(p.summary, findings)
	}
	r.planted = p
	r.note(p.summary, append(early, slices.DeleteFunc(findings, isPlanted)...))
}

func whyUnproven(summary rig.Summary, findings []rig.Finding) string {
	if i := slices.IndexFunc(findings, isPlanted); i >= 0 {
		return "by the end there was " + findings[i].String()
	}
	for _, group := range summary.Unproven {
		if inFault(group.Site) {
			return fmt.Sprintf("%v: %s", group.Site, group.Why)
		}
	}
	if summary.Inconclusive != "" {
		return summary.Inconclusive
	}
	return "it is not among the summary's unproven groups"
}
