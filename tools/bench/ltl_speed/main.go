// Command ltl_speed measures `check --ltl` beside SPIN's compiled verifier. Each folder here holds a Go program and the
// same model in Promela, with the same steps.
//
//	go run ./ltl_speed ../../build/chanwatch [MODEL...]
package main

import (
	"cmp"
	"fmt"
	"log"
	"math/bits"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	leastStates  = 1_000_000
	leastSpeedup = 2
	rounds       = 3
)

type cost struct {
	wall, cpu time.Duration
	megabytes int64
	output    string
}

func run(dir, program string, arguments ...string) cost {
	command := exec.Command(program, arguments...)
	command.Dir = dir
	start := time.Now()
	output, err := command.CombinedOutput()
	if err != nil {
		log.Fatalf("%s: %v\n%s", command, err, output)
	}
	state := command.ProcessState
	return cost{time.Since(start), state.UserTime() + state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss >> 10,
		string(output)}
}

func find(pattern, text string) string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		log.Fatalf("expected %s in:\n%s", pattern, text)
	}
	return match[1]
}

func number(pattern, text string) int {
	value, err := strconv.ParseFloat(find(pattern, text), 64)
	if err != nil {
		log.Fatal(err)
	}
	return int(value)
}

// buildVerifier returns the options that size SPIN's stack and hash table to the model, which a first run finds out.
func buildVerifier(model, scratch, formula string) []string {
	run(scratch, "cp", filepath.Join(model, "model.pml"), ".")
	run(scratch, "spin", "-a", "model.pml")
	flags, options := []string{"-w", "-O2", "-DNOFAIR", "-DNOBOUNDCHECK", "-o", "pan", "pan.c"}, []string{"-n"}
	if strings.Contains(formula, "F ") {
		options = append(options, "-a")
	} else {
		flags = append(flags, "-DSAFETY")
	}
	run(scratch, "cc", flags...)
	first := run(scratch, "./pan", append(options, "-m20000000")...).output
	return append(options, fmt.Sprint("-m", number(`depth reached (\d+)`, first)+1000),
		fmt.Sprint("-w", bits.Len(uint(number(`(\S+) states, stored`, first)))+1))
}

func report(checker string, states int, costs []cost) cost {
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.cpu, b.cpu) })
	median := costs[len(costs)/2]
	fmt.Printf("  %-22s %9d states %6.2f s %6.2f s of CPU %5d MB\n", checker, states, median.wall.Seconds(),
		median.cpu.Seconds(), median.megabytes)
	return median
}

func compare(chanwatch, model string) bool {
	source, err := os.ReadFile(filepath.Join(model, "main.go"))
	if err != nil {
		log.Fatal(err)
	}
	formula := find(`// ltl: (.*)`, string(source))
	scratch, err := os.MkdirTemp("", "chanwatch-bench-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	fmt.Printf("%s, %s\n", filepath.Base(model), formula)
	options := buildVerifier(model, scratch, formula)
	check := []string{"check", model, "--ltl", formula, "--time-limit", "10m"}
	var spin, alone, together []cost
	for range rounds {
		spin = append(spin, run(scratch, "./pan", options...))
		alone = append(alone, run(".", chanwatch, append(check, "-j", "1")...))
		together = append(together, run(".", chanwatch, check...))
	}
	if number(`errors: (\d+)`, spin[0].output) != 0 || strings.Contains(spin[0].output, "too small") {
		log.Fatalf("SPIN did not verify the model:\n%s", spin[0].output)
	}
	theirs, ours := number(`(\S+) states, stored`, spin[0].output), number(`(?s)holds.* (\d+) states`, alone[0].output)
	speedup := report("SPIN", theirs, spin).cpu.Seconds() / report("chanwatch, one thread", ours, alone).cpu.Seconds()
	report("chanwatch, every core", ours, together)
	fmt.Printf("  on one thread, %.1f times as fast in CPU time (at least %d)\n", speedup, leastSpeedup)
	return speedup >= leastSpeedup && min(theirs, ours) >= leastStates
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: ltl_speed CHANWATCH [MODEL...]")
	}
	names := os.Args[2:]
	if len(names) == 0 {
		names = []string{"filter", "pipeline", "philosophers"}
	}
	status := 0
	for _, name := range names {
		model, err := filepath.Abs(filepath.Join("ltl_speed", name))
		if err != nil {
			log.Fatal(err)
		}
		if !compare(os.Args[1], model) {
			status = 1
		}
	}
	os.Exit(status)
}
