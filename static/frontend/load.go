package main

import (
	"fmt"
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

type program struct {
	roots    []*packages.Package
	main     *packages.Package // Nil for a library.
	packages []*packages.Package
	survey   *survey // Nil unless this is one.
	old      oldBehaviour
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

func load(b *build, planned *survey) (loaded *program, err error) {
	pattern, config := b.pattern, b.config(packages.LoadAllSyntax|packages.NeedModule)
	if planned != nil {
		config.ParseFile = planned.parse
	} else if pattern, err = locate(b); err != nil {
		return nil, err
	}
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
	loaded = &program{roots: roots, survey: planned}
	var complaints []string
	packages.Visit(roots, nil, func(p *packages.Package) {
		loaded.packages = append(loaded.packages, p)
		for _, e := range p.Errors {
			// Without their bodies, functions leave imports unused.
			if e.Kind != packages.TypeError || !loaded.isTrimmed(p.PkgPath) {
				complaints = append(complaints, strings.TrimPrefix(e.Error(), "-: "))
			}
		}
	})
	if len(complaints) > 0 && len(roots[0].GoFiles) == 0 {
		return nil, loadFailure(b, fmt.Errorf("%s", complaints[0]))
	}
	if len(complaints) > 0 {
		shown := strings.Join(complaints[:min(len(complaints), shownErrors)], "\n")
		return nil, &failure{fmt.Sprintf("%s does not compile:\n%s", b.subject(), shown), compileRemedy}
	}
	if len(roots) == 1 && roots[0].Name == "main" {
		loaded.main = roots[0]
	}
	if planned != nil {
		loaded.old = planned.old
	} else {
		loaded.old, err = oldBehaviourOf(b, roots, pattern)
	}
	return loaded, err
}

// An origin says how far a package is from the user: "main" for the main module, "standard" or "dependency".
func (loaded *program) origin(p *packages.Package) string {
	switch {
	case slices.Contains(loaded.roots, p) || p.Module != nil && p.Module.Main:
		return "main"
	case p.Module == nil:
		return "standard"
	}
	return "dependency"
}

// isOpaque says that a package is beyond Go's type system. chanwatch has its own account of what these do.
func (loaded *program) isOpaque(path string) bool {
	switch path {
	case "runtime", "runtime/cgo", "runtime/race", "reflect", "unsafe",
		"internal/abi", "internal/race", "internal/reflectlite", "internal/sync":
		return true
	}
	return strings.HasPrefix(path, "internal/runtime/") || strings.HasPrefix(path, "runtime/internal/") ||
		loaded.isTrimmed(path)
}

func (loaded *program) isTrimmed(path string) bool {
	return loaded.survey != nil && loaded.survey.trimmed[path]
}
