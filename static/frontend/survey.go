package main

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/packages"
)

// A survey loads all that a pattern matches, programs and libraries alike, for `chanwatch check`. Of the standard
// library it reads only the packages that call back into their user or hold its channels. The rest is declarations.
type survey struct {
	digest  string          // Of every source file, so that chanwatch can tell whether anything has changed.
	trimmed map[string]bool // Package paths and their directories.
	tests   []testFile      // None is loaded.
	old     oldBehaviour
}

var surveyedStandard = []string{"container/list", "io", "maps", "slices", "sort", "sync", "sync/atomic"}

func planSurvey(b *build, data bool) (*survey, error) {
	roots, err := packages.Load(b.config(packages.NeedName|packages.NeedFiles|packages.NeedImports|
		packages.NeedDeps|packages.NeedModule), append([]string{b.pattern}, b.others...)...)
	if err != nil {
		return nil, loadFailure(b, err)
	}
	planned := &survey{trimmed: map[string]bool{}}
	if planned.old, err = oldBehaviourOf(b, roots, b.pattern); err != nil {
		return nil, err
	}
	hash := sha256.New()
	fmt.Fprintln(hash, b.goVersion, planned.old)
	packages.Visit(roots, nil, func(p *packages.Package) {
		root := slices.Contains(roots, p)
		fmt.Fprintln(hash, p.ID, root, p.Errors, p.GoFiles)
		if p.Module == nil && !root && p.Dir != "" {
			if !slices.Contains(surveyedStandard, p.PkgPath) && !(data && slices.Contains(dataStandard, p.PkgPath)) {
				planned.trimmed[p.PkgPath], planned.trimmed[p.Dir] = true, true
			}
			return
		}
		if p.Module != nil {
			fmt.Fprintln(hash, p.Module.GoVersion, p.Module.Main)
		}
		for _, name := range p.GoFiles {
			text, err := os.ReadFile(name)
			fmt.Fprintln(hash, len(text), err)
			hash.Write(text)
		}
	})
	for _, p := range roots {
		if p.Dir != "" && p.PkgPath != filesPackage {
			planned.tests = append(planned.tests, readTests(p)...)
		}
	}
	fmt.Fprintln(hash, planned.tests)
	planned.digest = hex.EncodeToString(hash.Sum(nil))
	return planned, nil
}

func (s *survey) parse(fset *token.FileSet, name string, text []byte) (*ast.File, error) {
	if !s.trimmed[filepath.Dir(name)] {
		return parser.ParseFile(fset, name, text, parser.AllErrors|parser.ParseComments|parser.SkipObjectResolution)
	}
	file, err := parser.ParseFile(fset, name, text, parser.SkipObjectResolution)
	if err == nil {
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				function.Body = nil
			}
		}
	}
	return file, err
}
