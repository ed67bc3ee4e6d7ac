package main

import (
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"
)

// reach finds every function that the program could run: those it names, and the methods of every type that an
// interface can hold or reflection can derive from one. It is generous; chanwatch works out the real call graph.
type reach struct {
	loaded    *program
	prog      *ssa.Program
	linkage   *linkage
	functions []*ssa.Function
	seen      map[*ssa.Function]bool
	dynamic   []types.Type
	seenTypes typeutil.Map
}

func (r *reach) function(function *ssa.Function) {
	if function != nil && !r.seen[function] {
		r.seen[function] = true
		r.functions = append(r.functions, function)
	}
}

func (r *reach) finish() {
	var operands []*ssa.Value
	for next := 0; next < len(r.functions); next++ {
		function := r.functions[next]
		r.function(r.linkage.bodies[function])
		if len(function.Blocks) == 0 {
			for _, argument := range function.TypeArgs() {
				r.dynamicType(argument)
			}
			r.dynamicType(function.Signature)
		}
		for _, block := range function.Blocks {
			for _, instruction := range block.Instrs {
				if boxing, ok := instruction.(*ssa.MakeInterface); ok {
					r.dynamicType(boxing.X.Type())
				}
				operands = instruction.Operands(operands[:0])
				for _, operand := range operands {
					if callee, ok := (*operand).(*ssa.Function); ok {
						r.function(callee)
					}
				}
			}
		}
	}
}

func (r *reach) dynamicType(t types.Type) {
	t = types.Unalias(t)
	if r.seenTypes.Set(t, true) != nil {
		return
	}
	if named, ok := t.(*types.Named); ok && named.Obj().Pkg() != nil && r.loaded.isOpaque(named.Obj().Pkg().Path()) {
		r.methods(t)
		return
	}
	if tuple, ok := t.(*types.Tuple); ok {
		for variable := range tuple.Variables() {
			r.dynamicType(variable.Type())
		}
		return
	}
	r.methods(t)
	switch t.(type) {
	case *types.Named, *types.Struct:
		r.dynamicType(types.NewPointer(t))
	}
	switch t := t.Underlying().(type) {
	case *types.Map:
		r.dynamicType(t.Key())
		r.dynamicType(t.Elem())
	case interface{ Elem() types.Type }:
		r.dynamicType(t.Elem())
	case *types.Struct:
		for field := range t.Fields() {
			r.dynamicType(field.Type())
		}
	case *types.Signature:
		r.dynamicType(t.Params())
		r.dynamicType(t.Results())
	}
}

func (r *reach) methods(t types.Type) {
	concrete := !types.IsInterface(t)
	if concrete {
		r.dynamic = append(r.dynamic, t)
	}
	for method := range r.prog.MethodSets.MethodSet(t).Methods() {
		if concrete {
			r.function(r.prog.MethodValue(method))
		}
		if method.Obj().Exported() {
			r.dynamicType(method.Type())
		}
	}
}

// declaredFunctions lists a package's functions and methods that are not generic, in a fixed order.
func declaredFunctions(p *ssa.Package) []*ssa.Function {
	var functions []*ssa.Function
	for _, name := range slices.Sorted(maps.Keys(p.Members)) {
		switch member := p.Members[name].(type) {
		case *ssa.Function:
			if member.TypeParams().Len() == 0 {
				functions = append(functions, member)
			}
		case *ssa.Type:
			if named, ok := member.Type().(*types.Named); ok && named.TypeParams().Len() == 0 {
				for method := range named.Methods() {
					if method.Signature().TypeParams().Len() == 0 {
						functions = append(functions, p.Prog.FuncValue(method))
					}
				}
			}
		}
	}
	return functions
}
