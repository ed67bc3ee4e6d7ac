package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"
)

// A testFile is what the syntax of a test shows of its concurrency.
type testFile struct {
	path       string
	pkg        string
	concurrent bool // Also if it cannot be read.
	names      map[string]bool
}

func readTests(p *packages.Package) (tests []testFile) {
	entries, _ := os.ReadDir(p.Dir)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), "_test.go") {
			continue
		}
		test := testFile{path: filepath.Join(p.Dir, entry.Name()), pkg: p.PkgPath, names: map[string]bool{}}
		file, err := parser.ParseFile(token.NewFileSet(), test.path, nil, parser.SkipObjectResolution)
		if test.concurrent = err != nil; err == nil {
			for node := range ast.Preorder(file) {
				test.concurrent = test.concurrent || isConcurrentSyntax(node)
				if name, ok := node.(*ast.Ident); ok && name != file.Name {
					test.names[name.Name] = true
				}
			}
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

// concurrentTests lists the tests that use concurrency themselves, or through a function or variable of their package
// that only they and the package can name. A library's exported functions are checked for any caller.
func concurrentTests(loaded *program, functions []*ssa.Function) (paths []string) {
	for _, test := range loaded.survey.tests {
		p := loaded.roots[slices.IndexFunc(loaded.roots, func(p *packages.Package) bool { return p.PkgPath == test.pkg })]
		for name := range test.names {
			if variable, ok := p.Types.Scope().Lookup(name).(*types.Var); ok {
				_, isChannel := variable.Type().Underlying().(*types.Chan)
				test.concurrent = test.concurrent || isChannel
			}
		}
		seen := map[*ssa.Function]bool{}
		if test.concurrent || slices.ContainsFunc(functions, func(function *ssa.Function) bool {
			named := function.Object()
			return named != nil && named.Pkg() == p.Types && test.names[named.Name()] &&
				(p.Name == "main" || !named.Exported()) && usesConcurrency(function, seen)
		}) {
			paths = append(paths, test.path)
		}
	}
	return paths
}

func usesConcurrency(function *ssa.Function, seen map[*ssa.Function]bool) bool {
	if p := functionPackage(function); p != nil && p.Path() == "sync" {
		return true
	}
	if seen[function] {
		return false
	}
	seen[function] = true
	for _, block := range function.Blocks {
		for _, instruction := range block.Instrs {
			for _, operand := range instruction.Operands(nil) {
				if *operand == nil {
					continue
				}
				_, isChannel := (*operand).Type().Underlying().(*types.Chan)
				if callee, ok := (*operand).(*ssa.Function); isChannel || ok && usesConcurrency(callee, seen) {
					return true
				}
			}
		}
	}
	return false
}
