// Package gen writes Go programs from seeds: for the monitor, ones in which every blocked goroutine is released in the
// end, and for the offline checks, subjects that may have a fault.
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

	Instances bool // Each scenario has several instances of one type, and its release lies behind guards.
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
	NoCollector      bool // Only then does a sync.Pool keep what it is given.
}

func randomProgram(options Options) program {
	random := rand.New(rand.NewSource(options.Seed))
	noCollector := options.Instances && random.Intn(5) == 0
	var randomScenario func(int, *rand.Rand) scenario
	if options.Instances {
		randomScenario = randomKit(options.Release, noCollector, random).randomScenario
	} else {
		randomScenario = everything.availableIn(options.Release).sample(random).randomScenario
	}
	p := program{
		Options:   options,
		GCPercent: []int{5, 25, 100}[random.Intn(3)],
		Procs:     1 << random.Intn(4),
		HoldSeed:  random.Uint32(),

		NoCollector: noCollector,
	}
	add := func(count int) (ids []int) {
		for range count {
			ids = append(ids, len(p.Scenarios))
			p.Scenarios = append(p.Scenarios, randomScenario(len(p.Scenarios), random))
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
	return withImports(text.String())
}

var (
	importable = strings.Fields(`bytes context encoding/json errors flag fmt io iter log os reflect runtime runtime/debug
		sort strconv strings sync sync/atomic syscall testing time unsafe weak`)
	qualifier = regexp.MustCompile(`\b([a-z]+)\.[A-Z]`)
)

// withImports replaces the word IMPORTS, and formats the source.
func withImports(source string) ([]byte, error) {
	used := map[string]bool{}
	for _, match := range qualifier.FindAllStringSubmatch(source, -1) {
		used[match[1]] = true
	}
	block := "import (\n"
	for _, pkg := range importable {
		if used[path.Base(pkg)] {
			block += fmt.Sprintf("%q\n", pkg)
		}
	}
	return format.Source([]byte(strings.Replace(source, "IMPORTS", block+")", 1)))
}

func (p program) write(dir string) error {
	source, err := p.source()
	if err != nil {
		return fmt.Errorf("generating seed %d: %w", p.Seed, err)
	}
	return writeModule(dir, p.Release, map[string][]byte{"main.go": source})
}

func writeModule(dir string, release int, sources map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	sources["go.mod"] = fmt.Appendf(nil, "module generated\n\ngo 1.%d\n", release)
	for name, content := range sources {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
