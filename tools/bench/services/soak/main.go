// Command soak attaches chanwatch to 100,000 goroutines under light churn, and judges the level and the trend of its
// resident memory. It exits with 1 if an aim is missed, and with 2 if it cannot measure.
//
// Usage: soak CHANWATCH [flags]
package main

import (
	"flag"
	"fmt"
	"slices"
	"time"

	"chanwatch/tools/bench/services/internal/rig"
)

const (
	periods       = 20
	warmUpPeriods = 4   // Left out of the trend, while tables and the allocator reach their working size.
	allowedLevel  = 150 // MB
	allowedGrowth = 3   // MB. In 20 minutes, a leak of 3 bytes for each replaced goroutine comes to about this.
)

var duration = flag.Duration("duration", 20*time.Minute, "how long to watch")

func soak() {
	if *duration <= 0 {
		rig.Check(fmt.Errorf("cannot watch for %v", *duration))
	}
	service := rig.Prepare("crowd").Launch()
	defer service.Close()
	monitor := service.Attach()
	fmt.Printf("attached in %.2f s\n", monitor.AttachTime.Seconds())

	var levels []float64
	begun, servedBefore := time.Now(), service.Ask("count")
	for range periods {
		level := medianResident(monitor, *duration/periods)
		levels = append(levels, level)
		fmt.Printf("%8v %7.1f MB\n", time.Since(begun).Round(time.Second), level)
	}
	replaced, peak := service.Ask("count")-servedBefore, memory(monitor, "VmHWM")
	summary := monitor.Detach()

	level, growth := slices.Max(levels), fittedGrowth(levels[warmUpPeriods:])
	fmt.Printf("level   %.1f MB (under %d), with a peak of %.1f MB\n", level, allowedLevel, peak)
	fmt.Printf("trend   %+.1f MB after warm-up (at most %d)\n", growth, allowedGrowth)
	fmt.Printf("churn   %d of %d goroutines replaced\n", replaced, summary.Goroutines)
	fmt.Printf("events  %d, %d dropped; %d pauses\n", summary.Events, summary.Dropped, summary.Pauses)
	fmt.Printf("cost    %v\n", summary.Cost)

	rig.Aim(level < allowedLevel, "chanwatch holds %.1f MB", level)
	rig.Aim(growth <= allowedGrowth, "chanwatch grew by %.1f MB", growth)
	rig.Aim(summary.Pauses == 0, "paused %d times with no deadlock", summary.Pauses)
	for _, finding := range monitor.Findings() {
		rig.Aim(false, "a false finding: %v", finding)
	}
}

// fittedGrowth is the rise of the least-squares line through evenly spaced levels, from the first to the last.
func fittedGrowth(levels []float64) float64 {
	span := float64(len(levels) - 1)
	var products, squares float64
	for i, level := range levels {
		offset := float64(i) - span/2
		products += offset * level
		squares += offset * offset
	}
	return products / squares * span
}

func main() { rig.Main(soak) }
