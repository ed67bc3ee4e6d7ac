package main

import (
	"cmp"
	"fmt"
	"go/token"
	"go/version"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

const (
	filesPackage  = "command-line-arguments" // The go command's name for a package given as files.
	compileRemedy = "make `go build` succeed first; build tags come from --tags, or from the binary given with --exe"
	testSuffix    = ".test" // Of the main package that the go command writes for a test.
	shownErrors   = 10
)

// The values of ir::Origin, which says how far a package is from the user.
const (
	mainModule = iota
	dependency
	standard
)

// A unit is a package on its way to its entry.
type unit struct {
	*packages.Package
	imports      map[string]*unit
	importer     *unit // Any one.
	origin       int
	language     string // Its version of Go.
	opaque       bool   // It is exported with no bodies.
	instantiates bool   // It is a library that a survey names.
	isTestMain   bool

	texts        map[string][]byte
	key, hintKey string
	generics     []string // The packages whose generics it is thought to instantiate.

	fromSource     bool
	subjects       subjects
	uninstantiated []string

	file         string // Of the cache, which holds its entry,
	entry        []byte // or else the entry itself.
	declarations []byte
}

func (u *unit) isStale() bool { return u.file == "" && u.entry == nil }

func (u *unit) assemblyFiles() []string {
	return slices.DeleteFunc(slices.Clone(u.OtherFiles), func(path string) bool {
		return u.origin == standard || !strings.HasSuffix(path, ".s")
	})
}

type program struct {
	*build
	survey, data bool
	roots        []*unit
	units        []*unit // Each after its imports.
	byPath       map[string]*unit
	old          oldBehaviour
	fset         *token.FileSet
}

// locate narrows the pattern to one program without loading any source. It leaves the pattern of a library as it is.
func locate(b *build) (string, error) {
	if tested, named := strings.CutSuffix(b.mainPackage, testSuffix); b.tests && named && tested != filesPackage {
		return tested, nil
	}
	if b.tests {
		return b.pattern, nil
	}
	listed, err := packages.Load(b.config(packages.NeedName|packages.NeedFiles), b.pattern)
	if err != nil {
		return "", loadFailure(b, err)
	}
	var mains []string
	for _, p := range listed {
		if p.Name == "main" {
			mains = append(mains, p.PkgPath)
		}
	}
	named := b.mainPackage != "" && b.mainPackage != filesPackage
	switch {
	case named && slices.Contains(mains, b.mainPackage):
		return b.mainPackage, nil
	case named && (b.dir != "" || len(listed) > 0 && len(listed[0].GoFiles) > 0) && isMainPackage(b, b.mainPackage):
		return b.mainPackage, nil // The user named the module, and the binary knows which program of it this is.
	case len(mains) > 1:
		return "", &failure{fmt.Sprintf("%s holds %d programs: %s", b.pattern, len(mains), strings.Join(mains, ", ")),
			"name one of them, or pass its binary with --exe"}
	case len(mains) == 1 && mains[0] != filesPackage:
		return mains[0], nil
	}
	return b.pattern, nil
}

func isMainPackage(b *build, path string) bool {
	listed, err := packages.Load(b.config(packages.NeedName|packages.NeedFiles), path)
	return err == nil && len(listed) == 1 && listed[0].Name == "main"
}

func (b *build) config(mode packages.LoadMode) *packages.Config {
	// Profile-guided builds make a variant of every package, which differ in code but not in source.
	flags := append(slices.Clone(b.flags), "-pgo=off")
	return &packages.Config{Mode: mode, Dir: b.dir, Env: b.env, BuildFlags: flags, Tests: b.tests}
}

func (b *build) subject() string {
	if b.dir != "" {
		return b.dir
	}
	return b.pattern
}

func loadFailure(b *build, err error) error {
	return &failure{fmt.Sprintf("cannot load %s: %s", b.subject(), strings.TrimSpace(err.Error())),
		"name a directory or package pattern inside a Go module"}
}

// list asks the go command what the program is made of.
func list(b *build, survey, data bool) (loaded *program, err error) {
	pattern := b.pattern
	if !survey {
		if pattern, err = locate(b); err != nil {
			return nil, err
		}
	}
	config := b.config(packages.NeedName | packages.NeedFiles | packages.NeedCompiledGoFiles | packages.NeedImports |
		packages.NeedDeps | packages.NeedModule)
	roots, err := packages.Load(config, append([]string{pattern}, b.others...)...)
	if err != nil {
		return nil, loadFailure(b, err)
	}
	if b.tests && !slices.ContainsFunc(roots, func(p *packages.Package) bool { return len(p.Errors) > 0 }) {
		roots = slices.DeleteFunc(roots, func(p *packages.Package) bool { return !strings.HasSuffix(p.ID, testSuffix) })
		if len(roots) != 1 {
			return nil, &failure{fmt.Sprintf("the binary is a test, but %s holds the tests of %d packages", b.subject(), len(roots)),
				"name its own package; under `go test -exec` that is --src ."}
		}
	}
	if len(roots) == 0 {
		return nil, loadFailure(b, fmt.Errorf("no Go package is there"))
	}
	loaded = &program{build: b, survey: survey, data: data, roots: make([]*unit, len(roots)), byPath: map[string]*unit{}}
	units := map[*packages.Package]*unit{}
	for p := range packages.Postorder(roots) {
		root := slices.Index(roots, p)
		u := loaded.newUnit(p, root >= 0)
		for path, imported := range p.Imports {
			u.imports[path], units[imported].importer = units[imported], u
		}
		if root >= 0 {
			loaded.roots[root] = u
		}
		units[p], loaded.byPath[p.PkgPath], loaded.units = u, u, append(loaded.units, u)
	}
	if loaded.old, err = oldBehaviourOf(b, roots, pattern); err != nil {
		return nil, cmp.Or(loaded.complaints(), err)
	}
	return loaded, loaded.computeKeys()
}

func (loaded *program) newUnit(p *packages.Package, isRoot bool) *unit {
	u := &unit{Package: p, imports: map[string]*unit{}, origin: dependency, language: version.Lang(loaded.goVersion),
		opaque: isBeyondTypes(p.PkgPath), instantiates: loaded.survey && isRoot && p.Name != "main",
		isTestMain: loaded.tests && isRoot, texts: map[string][]byte{}}
	if p.Module != nil {
		u.language = "go" + cmp.Or(p.Module.GoVersion, "1.16") // As the go command does.
	}
	if isRoot || p.Module != nil && p.Module.Main {
		u.origin = mainModule
	} else if p.Module == nil {
		u.origin = standard
		read := slices.Contains(surveyedStandard, p.PkgPath) || loaded.data && slices.Contains(dataStandard, p.PkgPath)
		u.opaque = u.opaque || loaded.survey && !read
	}
	return u
}

func (loaded *program) complaints() error {
	var complaints []string
	for _, u := range loaded.units {
		for _, e := range u.Errors {
			complaints = append(complaints, strings.TrimPrefix(e.Error(), "-: "))
		}
	}
	if len(complaints) == 0 {
		return nil
	}
	if len(loaded.roots[0].GoFiles) == 0 {
		return loadFailure(loaded.build, fmt.Errorf("%s", complaints[0]))
	}
	shown := strings.Join(complaints[:min(len(complaints), shownErrors)], "\n")
	return &failure{fmt.Sprintf("%s does not compile:\n%s", loaded.subject(), shown), compileRemedy}
}

// isBeyondTypes says that a package is beyond Go's type system. chanwatch has its own account of what these do.
func isBeyondTypes(path string) bool {
	switch path {
	case "runtime", "runtime/cgo", "runtime/race", "reflect", "unsafe",
		"internal/abi", "internal/race", "internal/reflectlite", "internal/sync":
		return true
	}
	return strings.HasPrefix(path, "internal/runtime/") || strings.HasPrefix(path, "runtime/internal/")
}

func (loaded *program) isOpaque(path string) bool {
	return loaded.byPath[path] != nil && loaded.byPath[path].opaque
}

func (loaded *program) manifest() *manifest {
	m := &manifest{staleTicks: loaded.old.staleTicks, nilPanics: loaded.old.nilPanics, survey: loaded.survey,
		goVersion: loaded.goVersion}
	for _, u := range loaded.units {
		m.packages = append(m.packages,
			packageRecord{u.origin, u.opaque, u.imports["unsafe"] != nil, u.Name == "main", u.PkgPath, u.file, u.entry})
	}
	for _, u := range loaded.roots {
		m.roots = append(m.roots, slices.Index(loaded.units, u))
	}
	return m
}
