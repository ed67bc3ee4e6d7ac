package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// A program is a Go main package in one file. Its binary and its model are each made once, on first use.
type program struct {
	dir             string
	mu              sync.Mutex
	built, inferred string
}

var (
	gauge  = programIn("../services/gauge")
	puppet = programIn("../services/puppet")
)

func programIn(dir string) *program {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		panic(err)
	}
	return &program{dir: absolute}
}

// newProgram writes a module of its own into a folder of the given name.
func newProgram(t *testing.T, folder, source string) *program {
	t.Helper()
	dir := filepath.Join(t.TempDir(), folder)
	writeFile(t, filepath.Join(dir, "go.mod"), "module sample\n\ngo 1.22\n")
	writeFile(t, filepath.Join(dir, "main.go"), source)
	return programIn(dir)
}

func (p *program) file() string { return filepath.Join(p.dir, "main.go") }

func (p *program) source(t *testing.T) string {
	t.Helper()
	return readFile(t, p.file())
}

// edited returns the source with its one occurrence of old replaced.
func (p *program) edited(t *testing.T, old, replacement string) string {
	t.Helper()
	p.line(t, old)
	return strings.Replace(p.source(t), old, replacement, 1)
}

// line returns the number of the one line that holds the text.
func (p *program) line(t *testing.T, text string) int {
	t.Helper()
	before, after, found := strings.Cut(p.source(t), text)
	if !found || strings.Contains(after, text) {
		t.Fatalf("%s must hold %q exactly once", p.file(), text)
	}
	return strings.Count(before, "\n") + 1
}

func scratchFile(t *testing.T, name string) string {
	t.Helper()
	dir, err := os.MkdirTemp(scratch, "")
	check(t, err)
	return filepath.Join(dir, name)
}

// build makes a fresh binary, named after the program's folder.
func (p *program) build(t *testing.T, flags ...string) string {
	t.Helper()
	binary := scratchFile(t, filepath.Base(p.dir))
	succeed(t, "go", append([]string{"-C", p.dir, "build", "-buildvcs=false", "-o", binary}, flags...)...)
	return binary
}

// infer makes a fresh model.
func (p *program) infer(t *testing.T, options ...string) string {
	t.Helper()
	model := scratchFile(t, filepath.Base(p.dir)+".model")
	succeed(t, chanwatch, append([]string{"infer", p.dir, "-o", model}, options...)...)
	return model
}

func (p *program) binary(t *testing.T) string {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.built == "" {
		p.built = p.build(t)
	}
	return p.built
}

func (p *program) model(t *testing.T) string {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inferred == "" {
		p.inferred = p.infer(t)
	}
	return p.inferred
}

// startReady starts gauge or puppet outside chanwatch, and waits until it is under way.
func startReady(t *testing.T, binary string) *process {
	t.Helper()
	target := start(t, binary)
	target.awaitLine("ready")
	return target
}
