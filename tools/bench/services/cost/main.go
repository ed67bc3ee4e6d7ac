// Command cost measures what chanwatch takes from four saturated services, beside runtime/trace and bpftrace, and how
// soon it proves a deadlock in each. It exits with 1 if an aim is missed, and with 2 if it cannot measure.
//
// Usage: cost CHANWATCH [flags]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"chanwatch/tools/bench/services/internal/rig"
)

var (
	allServices = []string{"nats", "etcd", "grpc", "pool"}
	usualModes  = []string{"default", "unlimited", "trace", "bpftrace", "steady", "plant"}
	allModes    = append(slices.Clone(usualModes), "none")
)

var (
	serviceList = flag.String("services", strings.Join(allServices, ","), "the services to measure")
	modeList    = flag.String("modes", strings.Join(usualModes, ","),
		"what to measure; none, in which nothing is attached, shows the method's own error")
	pairs      = flag.Int("pairs", 400, "pairs of turns for default and none")
	roughPairs = flag.Int("rough-pairs", 40, "pairs of turns for unlimited, trace and bpftrace, whose losses are large")
	turn       = flag.Duration("turn", 100*time.Millisecond, "the mean length of each half of a pair")
	settle     = flag.Duration("settle", time.Second, "the wait after a service or an observer has started")
	startUp    = flag.Duration("start-up", 4*time.Second, "the further wait for chanwatch's first looks, which have no budget")
	steady     = flag.Duration("steady", 10*time.Second, "the length of the uninterrupted default attach")
	proofWait  = flag.Duration("proof-wait", 20*time.Second, "how long to wait for the planted deadlock to be proven")
)

// A result is all that was measured of one service. What was not asked for stays empty.
type result struct {
	rig.Program
	comparisons map[string]comparison
	attachTimes []time.Duration
	steady      *rig.Summary
	planted     *planting
	surplus     []rig.Finding // Every finding but the planted one.
}

func choose(list string, known []string) []string {
	chosen := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			rig.Check(fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", ")))
		}
	}
	return chosen
}

func measure(name string, modes []string) *result {
	fmt.Fprintf(os.Stderr, "%s: build and infer\n", name)
	r := &result{Program: rig.Prepare(name), comparisons: map[string]comparison{}}
	for _, mode := range modes {
		fmt.Fprintf(os.Stderr, "%s: %s\n", name, mode)
		switch mode {
		case "none":
			r.comparisons[mode] = compare(r.Program, *pairs, unobserved)
		case "default":
			r.comparisons[mode] = compare(r.Program, *pairs, r.chanwatch())
		case "unlimited":
			r.comparisons[mode] = compare(r.Program, *roughPairs, r.chanwatch("--budget", "unlimited"))
		case "trace":
			r.comparisons[mode] = compare(r.Program, *roughPairs, runtimeTrace)
		case "bpftrace":
			r.comparisons[mode] = compare(r.Program, *roughPairs, bpftrace)
		case "steady":
			r.watchSteadily()
		case "plant":
			r.plant()
		}
	}
	return r
}

func main() {
	rig.Main(func() {
		services, modes := choose(*serviceList, allServices), choose(*modeList, allModes)
		if min(*pairs, *roughPairs) < 4 || *turn <= 0 {
			rig.Check(errors.New("an interval takes at least 4 pairs, of turns longer than 0"))
		}
		if slices.Contains(modes, "bpftrace") {
			rig.Must(exec.LookPath("bpftrace"))
		}
		var results []*result
		for _, name := range services {
			results = append(results, measure(name, modes))
		}
		report(results)
		for _, r := range results {
			r.judge()
		}
	})
}
