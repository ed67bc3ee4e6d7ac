package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"chanwatch/tools/bench/services/internal/rig"
)

const samplesInPeriod = 31

// medianResident samples for a period. The median leaves out a transient snapshot.
func medianResident(monitor *rig.Monitor, period time.Duration) float64 {
	var samples []float64
	for range samplesInPeriod {
		time.Sleep(period / samplesInPeriod)
		samples = append(samples, memory(monitor, "VmRSS"))
	}
	slices.Sort(samples)
	return samples[samplesInPeriod/2]
}

// memory reads a field of the monitor's status file, in MB.
func memory(monitor *rig.Monitor, field string) float64 {
	var kibibytes float64
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", monitor.Pid()))
	if err == nil {
		_, value, _ := strings.Cut(string(status), field+":")
		_, err = fmt.Sscan(value, &kibibytes)
	}
	if err != nil {
		monitor.Fail("has no %s: %v", field, err)
	}
	return kibibytes * 1024 / rig.Megabyte
}
