// Command scan_speed times `chanwatch scan` against Go's own leak profile on the same process, and against itself on
// a tenth of the load. It must be built with GOEXPERIMENT=goroutineleakprofile.
//
// Usage: scan_speed CHANWATCH
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"
)

const (
	rounds        = 5
	goroutines    = 100_000
	heapMegabytes = 250
	allowedRatio  = 2.0
	allowedGrowth = 15.0 // A tenth of the heap fits in a processor's cache, and all of it does not.
)

type sample struct {
	elapsed, processor, pause time.Duration
	stuck                     int
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "scan_speed:", err)
		os.Exit(2)
	}
}

// A load is this program in another process. It ends when its input does.
type load struct {
	command *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Reader
	stuck   int
}

func start(shape string, divisor int) *load {
	self, err := os.Executable()
	must(err)
	command := exec.Command(self, shape, strconv.Itoa(goroutines/divisor), strconv.Itoa(heapMegabytes/divisor))
	input, err := command.StdinPipe()
	must(err)
	output, err := command.StdoutPipe()
	must(err)
	must(command.Start())
	started := &load{command, input, bufio.NewReader(output), goroutines / divisor / 2}
	_, err = started.output.ReadString('\n')
	must(err)
	return started
}

func (l *load) stop() {
	must(l.input.Close())
	must(l.command.Wait())
}

func (l *load) profile() (s sample) {
	_, err := fmt.Fprintln(l.input)
	must(err)
	_, err = fmt.Fscanln(l.output, &s.elapsed, &s.processor, &s.stuck)
	must(err)
	if s.stuck == 0 {
		must(errors.New("Go's profile found nothing"))
	}
	return s
}

func (l *load) scan() sample {
	command := exec.Command(os.Args[1], "scan", strconv.Itoa(l.command.Process.Pid), "--json", "-", "--max-pause", "10s")
	var complaint bytes.Buffer
	command.Stderr = &complaint
	begun := time.Now()
	output, err := command.Output()
	s := sample{elapsed: time.Since(begun)}
	if command.ProcessState.ExitCode() != 1 {
		must(fmt.Errorf("the scan found nothing (%v): %s", err, &complaint))
	}
	s.processor = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	for line := range bytes.Lines(output) {
		var record struct {
			Certainty string
			Count     int
			Pause     float64 `json:"max_pause_ms"`
		}
		must(json.Unmarshal(line, &record))
		if record.Certainty == "proven" {
			s.stuck += record.Count
		}
		s.pause += time.Duration(record.Pause * float64(time.Millisecond))
	}
	if s.stuck != l.stuck {
		must(fmt.Errorf("the scan proved %d goroutines stuck, not %d", s.stuck, l.stuck))
	}
	return s
}

// report prints the medians of some samples, and returns that of their elapsed time.
func report(name string, samples []sample) float64 {
	median := func(of func(sample) time.Duration) float64 {
		var values []time.Duration
		for _, s := range samples {
			values = append(values, of(s))
		}
		slices.Sort(values)
		return values[len(values)/2].Seconds() * 1000
	}
	elapsed := median(func(s sample) time.Duration { return s.elapsed })
	fmt.Printf("  %-24s %6.0f ms, %6.0f ms of CPU", name, elapsed, median(func(s sample) time.Duration { return s.processor }))
	if pause := median(func(s sample) time.Duration { return s.pause }); pause > 0 {
		fmt.Printf(", paused for %.0f ms", pause)
	}
	fmt.Println()
	return elapsed
}

func within(name string, ratio, limit float64) bool {
	fmt.Printf("  %-24s %6.2f (at most %g)\n", name, ratio, limit)
	return ratio <= limit
}

func measure(shape, description string, againstGo float64) bool {
	fmt.Println(description)
	whole, tenth := start(shape, 1), start(shape, 10)
	defer whole.stop()
	defer tenth.stop()
	var scans, smallScans, profiles []sample
	for range rounds {
		scans, smallScans = append(scans, whole.scan()), append(smallScans, tenth.scan())
		if againstGo != 0 {
			profiles = append(profiles, whole.profile())
		}
	}
	scan := report("scan", scans)
	passed := within("whole / tenth", scan/report("scan of a tenth", smallScans), allowedGrowth)
	return (againstGo == 0 || within("scan / Go's profile", scan/report("Go's profile", profiles), againstGo)) && passed
}

func main() {
	if len(os.Args) == 4 {
		serve(os.Args[1], os.Args[2], os.Args[3])
		return
	}
	if len(os.Args) != 2 {
		must(fmt.Errorf("usage: %s CHANWATCH", os.Args[0]))
	}
	fmt.Printf("medians of %d rounds; %d goroutines, half of them stuck\n", rounds, goroutines)
	passed := []bool{
		measure("global", fmt.Sprintf("%d MiB that a global holds", heapMegabytes), allowedRatio),
		measure("held", fmt.Sprintf("%d MiB that only blocked goroutines hold", heapMegabytes), allowedRatio),
		measure("scattered", fmt.Sprintf("%d MiB that each of them enters at another place", heapMegabytes), allowedRatio),
		measure("chain", "two chains, one stuck and one not", 0),
	}
	if slices.Contains(passed, false) {
		fmt.Println("a scan is slower than allowed")
		os.Exit(1)
	}
}
