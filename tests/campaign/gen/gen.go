// Package gen writes concurrent Go programs in which every blocked goroutine is released in the end.
package gen

import (
	"fmt"
	"go/format"
	"math/rand"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"
)

const (
	// OldestRelease is the oldest Go, as the N of 1.N, that can build a generated program.
	OldestRelease = 21
	// PlantedFunction is where the planted leak blocks.
	PlantedFunction = "main.plantedLeak"
	// Success is the line that a program prints once it has seen every waiter released.
	Success = "all released"
)

// Options determine a program completely.
type Options struct {
	Seed    int64
	Release int  // The N of Go 1.N.
	Plant   bool // Add one goroutine that really is stuck.
}

// Write makes dir a module that holds the program.
func Write(dir string, options Options) error {
	if options.Release < OldestRelease {
		return fmt.Errorf("programs need Go 1.%d or later, not 1.%d", OldestRelease, options.Release)
	}
	return randomProgram(options).write(dir)
}

// A program is the input of parts/program.tmpl. The lists hold scenario IDs.
type program struct {
	Options
	Scenarios        []scenario
	Repeated         []int   // Started in every round.
	Phases           [][]int // Each started once, before a spell of rounds.
	Last             []int   // Started once, after the last round.
	GCPercent, Procs int
	HoldSeed         uint32
}

func randomProgram(options Options) program {
	random := rand.New(rand.NewSource(options.Seed))
	choices := everything.availableIn(options.Release).sample(random)
	p := program{
		Options:   options,
		GCPercent: []int{5, 25, 100}[random.Intn(3)],
		Procs:     1 << random.Intn(4),
		HoldSeed:  random.Uint32(),
	}
	add := func(count int) (ids []int) {
		for range count {
			ids = append(ids, len(p.Scenarios))
			p.Scenarios = append(p.Scenarios, choices.randomScenario(len(p.Scenarios), random))
		}
		return ids
	}
	p.Repeated = add(4 + random.Intn(12))
	for range 3 {
		p.Phases = append(p.Phases, add(2+random.Intn(4)))
	}
	p.Last = add(2 + random.Intn(4))
	return p
}

var programTemplate = template.Must(template.ParseFS(files, "parts/program.tmpl"))

func (p program) source() ([]byte, error) {
	var text strings.Builder
	if err := programTemplate.Execute(&text, p); err != nil {
		return nil, err
	}
	return format.Source([]byte(strings.Replace(text.String(), "IMPORTS", importsOf(text.String()), 1)))
}

func importsOf(source string) string {
	block := "import (\n"
	for _, pkg := range strings.Fields("context io iter os reflect runtime runtime/debug sync sync/atomic syscall time unsafe weak") {
		if regexp.MustCompile(`\b` + path.Base(pkg) + `\.[A-Z]`).MatchString(source) {
			block += fmt.Sprintf("%q\n", pkg)
		}
	}
	return block + ")"
}

func (p program) write(dir string) error {
	source, err := p.source()
	if err != nil {
		return fmt.Errorf("generating seed %d: %w", p.Seed, err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	module := fmt.Sprintf("module generated\n\ngo 1.%d\n", p.Release)
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte(module), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "main.go"), source, 0o644)
}
