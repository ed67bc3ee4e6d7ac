package main

import (
	"encoding/hex"
	"go/ast"
	"go/constant"
	"go/token"
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// What a request for data adds to the stream. The SSA is then in naive form, in which each variable is an Alloc.

// The number of an Alloc. static/data/variables.hpp holds the other copy.
const (
	temporary = iota
	declaredWithValue
	declaredZero
)

// More of the standard library that a model with data can run.
var dataStandard = []string{"cmp", "container/heap", "errors", "math/bits"}

type declaration struct {
	name string
	zero bool
}

func declarationsIn(function *ssa.Function) map[token.Pos]declaration {
	found := map[token.Pos]declaration{}
	if function.Syntax() == nil {
		return found
	}
	note := func(names []*ast.Ident, zero bool) {
		for _, name := range names {
			if _, known := found[name.Pos()]; !known && name.Name != "_" {
				found[name.Pos()] = declaration{name.Name, zero}
			}
		}
	}
	ast.Inspect(function.Syntax(), func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ValueSpec:
			note(node.Names, len(node.Values) == 0)
		case *ast.FuncType:
			if node.Results != nil {
				for _, result := range node.Results.List {
					note(result.Names, true)
				}
			}
		case *ast.Ident:
			note([]*ast.Ident{node}, false)
		}
		return true
	})
	return found
}

func (f *functionExporter) declarationOf(alloc *ssa.Alloc) int {
	switch declared, known := f.declarations[alloc.Pos()]; {
	case !known || declared.name != alloc.Comment:
		return temporary
	case declared.zero:
		return declaredZero
	}
	return declaredWithValue
}

// constantText gives a string as hexadecimal if its bytes matter.
func (e *exporter) constantText(value constant.Value) string {
	if e.data && value.Kind() == constant.String {
		return hex.EncodeToString([]byte(constant.StringVal(value)))
	}
	return value.ExactString()
}

// declareMembers lists a package's variables and constants among its initializer's values, used or not.
func (f *functionExporter) declareMembers(p *ssa.Package) {
	for _, name := range slices.Sorted(maps.Keys(p.Members)) {
		switch member := p.Members[name].(type) {
		case *ssa.Global:
			f.operand(member)
		case *ssa.NamedConst:
			f.values = append(f.values, value{op: "Const", typ: f.types.id(member.Type()),
				texts: []string{f.constantText(member.Value.Value), name}})
		}
	}
}
