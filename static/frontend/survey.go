package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A survey loads all that a pattern matches, programs and libraries alike, for `chanwatch check`. Of the standard
// library it reads only the packages that call back into their user or hold its channels. The rest is declarations.
var surveyedStandard = []string{"container/list", "io", "maps", "slices", "sort", "sync", "sync/atomic"}

// readTests gives what the syntax of a package's tests shows of their concurrency. A survey loads none of them.
func (loaded *program) readTests(u *unit) (tests []testFile) {
	listed, _ := os.ReadDir(u.Dir)
	for _, item := range listed {
		if !strings.HasSuffix(item.Name(), "_test.go") || u.PkgPath == filesPackage {
			continue
		}
		test := testFile{pkg: slices.Index(loaded.units, u), path: filepath.Join(u.Dir, item.Name())}
		file, err := parser.ParseFile(token.NewFileSet(), test.path, nil, parser.SkipObjectResolution)
		if test.concurrent = err != nil; err == nil {
			names := map[string]bool{}
			for node := range ast.Preorder(file) {
				test.concurrent = test.concurrent || isConcurrentSyntax(node)
				if name, ok := node.(*ast.Ident); ok && name != file.Name {
					names[name.Name] = true
				}
			}
			test.names = slices.Sorted(maps.Keys(names))
		}
		tests = append(tests, test)
	}
	return tests
}

func isConcurrentSyntax(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.ChanType, *ast.GoStmt, *ast.SelectStmt, *ast.SendStmt:
		return true
	case *ast.UnaryExpr:
		return node.Op == token.ARROW
	case *ast.ImportSpec:
		return node.Path.Value == `"sync"`
	case *ast.SelectorExpr:
		return slices.Contains([]string{"Lock", "Unlock", "RLock", "RUnlock", "Wait", "Pipe"}, node.Sel.Name)
	case *ast.Ident:
		return node.Name == "close"
	}
	return false
}
