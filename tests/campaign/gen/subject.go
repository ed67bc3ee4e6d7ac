package gen

import (
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"text/template"
)

// ResultPrefix opens the line on which a subject prints its variable r, just before it ends. r starts at -1.
const ResultPrefix = "r = "

// A Subject is a small program for the offline checks: one construct, in its correct or its faulty form.
type Subject struct {
	Name     string
	Faulty   bool
	Computes bool // It is for `check --ltl`.
	Endless  bool // It neither ends nor is stopped by the runtime.
	IsTest   bool // Its code is all in a test.
	Release  int  // The N of its go.mod's 1.N.

	construct, caller part
	seed              int64
}

var (
	waiting    = load("waiting")
	constructs = slices.Concat(waiting, load("computing"))
	callers    = load("callers")
)

// SubjectCycle is how many seeds in a row cover both forms of every construct.
func SubjectCycle() int64 { return 2 * int64(len(constructs)) }

// SubjectOf chooses a seed's program, for a toolchain of Go 1.release.
func SubjectOf(seed int64, release int) Subject {
	random := rand.New(rand.NewSource(seed))
	index := int(seed % SubjectCycle() / 2)
	s := Subject{Faulty: seed%2 == 1, Computes: index >= len(waiting), construct: constructs[index]}
	// A formula is about a main package.
	allowed := slices.DeleteFunc(slices.Clone(callers), func(p part) bool { return s.Computes && p.has("test") })
	s.caller = allowed[random.Intn(len(allowed))]
	s.Endless, s.IsTest = s.Faulty && s.construct.has("endless"), s.caller.has("test")
	const oldestLanguage = 20
	if until := s.construct.release("until"); until != 0 {
		release = min(release, until)
	}
	s.Release = oldestLanguage + random.Intn(release-oldestLanguage+1)
	s.Name = s.construct.name + "/" + s.caller.name
	if s.Computes {
		s.Name = "ltl:" + s.Name
	}
	s.seed = random.Int63()
	return s
}

var zeros = []string{
	"(len(os.Args) - 1)",
	`len(os.Getenv("CHANWATCH_NEVER_SET"))`,
	`*flag.Int("count", 0, "")`,
	`func() int { n, _ := strconv.Atoi("0"); return n }()`,
}

func (s Subject) text() (string, error) {
	random := rand.New(rand.NewSource(s.seed))
	oneOf := func(choices ...string) string { return choices[random.Intn(len(choices))] }
	construct, err := template.New(s.construct.name).Funcs(template.FuncMap{"oneOf": oneOf}).Parse(s.construct.code)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "package main\n\nIMPORTS\n\nvar r = -1\n\nfunc report() { print(%q, r, \"\\n\") }\n\n", "\n"+ResultPrefix)
	err = construct.Execute(&text, map[string]any{
		"Faulty": s.Faulty, "N": 1 + random.Intn(4), "Many": 40 + random.Intn(51), "Zero": oneOf(zeros...),
	})
	return text.String() + s.caller.code, err
}

// Write makes dir a module that holds the program.
func (s Subject) Write(dir string) error {
	text, err := s.text()
	if err != nil {
		return err
	}
	source, err := withImports(text)
	if err != nil {
		return fmt.Errorf("generating %s: %w", s.Name, err)
	}
	if s.IsTest {
		return writeModule(dir, s.Release, map[string][]byte{
			"main_test.go": source, "main.go": []byte("package main\n\nfunc main() {}\n"),
		})
	}
	return writeModule(dir, s.Release, map[string][]byte{"main.go": source})
}
