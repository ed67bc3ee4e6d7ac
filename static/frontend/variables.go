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

// What a request for data adds to an entry. The SSA is then in naive form, in which each variable is an Alloc.

// The number of an Alloc. static/ltl/program/variables.hpp holds the other copy.
const (
	temporary = iota
	declaredWithValue
	declaredZero
	beforeOthers = 4 // Is added for a in `var a, b = x, y`, which the SSA assigns before it evaluates y.
)

// More of the standard library that a model with data can run.
var dataStandard = []string{"cmp", "container/heap", "errors", "math/bits"}

type declaration struct {
	name   string
	number int
}

// declarationsIn finds all the variables, or only those that are declared before others.
func declarationsIn(function *ssa.Function, all bool) map[token.Pos]declaration {
	found := map[token.Pos]declaration{}
	if function.Syntax() == nil {
		return found
	}
	note := func(names []*ast.Ident, number int) {
		for _, name := range names {
			if _, known := found[name.Pos()]; !known && name.Name != "_" && (all || number >= beforeOthers) {
				found[name.Pos()] = declaration{name.Name, number}
			}
		}
	}
	ast.Inspect(function.Syntax(), func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ValueSpec:
			if len(node.Values) == 0 {
				note(node.Names, declaredZero)
			} else {
				note(node.Names[:min(len(node.Values), len(node.Names))-1], declaredWithValue+beforeOthers)
			}
		case *ast.FuncType:
			if node.Results != nil {
				for _, result := range node.Results.List {
					note(result.Names, declaredZero)
				}
			}
		case *ast.Ident:
			note([]*ast.Ident{node}, declaredWithValue)
		}
		return true
	})
	return found
}

func (f *functionExporter) declarationOf(alloc *ssa.Alloc) int {
	if declared, known := f.variables[alloc.Pos()]; known && declared.name == alloc.Comment {
		return declared.number
	}
	return temporary
}

// constantText gives a string as hexadecimal if its bytes matter.
func (e *exporter) constantText(value constant.Value) string {
	if e.loaded.data && value.Kind() == constant.String {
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
			f.values = append(f.values, value{op: f.op("Const"), typ: f.typeID(member.Type()), file: none,
				texts: []string{f.constantText(member.Value.Value), name}})
		}
	}
}
