package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/ssa"
)

func linkerPath(p *types.Package) string {
	if p.Name() == "main" {
		return "main"
	}
	return p.Path()
}

// functionPackage is nil only for wrappers of methods that no package declares, such as error's.
func functionPackage(function *ssa.Function) *types.Package {
	for ; function != nil; function = function.Parent() {
		if function.Pkg != nil {
			return function.Pkg.Pkg
		}
		if object := function.Object(); object != nil {
			return object.Pkg()
		}
	}
	return nil
}

// functionName spells a function as Go's tracebacks do, but without type arguments.
func functionName(function *ssa.Function) string {
	name := function.Name()
	if parent := function.Parent(); parent != nil {
		ordinal := name[strings.LastIndexByte(name, '$')+1:]
		if _, isLoop := function.Syntax().(*ast.RangeStmt); isLoop {
			return functionName(parent) + "-range" + ordinal
		}
		return functionName(parent) + ".func" + ordinal
	}
	name, _, _ = strings.Cut(name, "[")
	owner := functionPackage(function)
	if receiver := function.Signature.Recv(); receiver != nil {
		base := types.Unalias(receiver.Type())
		pointer, byPointer := base.(*types.Pointer)
		if byPointer {
			base = types.Unalias(pointer.Elem())
		}
		typeName := "struct"
		if named, ok := base.(*types.Named); ok {
			typeName, owner = named.Obj().Name(), named.Obj().Pkg()
		}
		if byPointer {
			typeName = "(*" + typeName + ")"
		}
		name = typeName + "." + name
	}
	if owner == nil {
		return name
	}
	return linkerPath(owner) + "." + name
}

// spansIn gives the first and last lines of each statement that has several. The compiler may put its code on any.
func spansIn(fset *token.FileSet, root ast.Node) (spans []int) {
	span := func(from, to token.Pos) {
		if first, last := fset.Position(from).Line, fset.Position(to).Line; first < last {
			spans = append(spans, first, last)
		}
	}
	ast.Inspect(root, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncLit:
			return node == root
		case *ast.SendStmt, *ast.ExprStmt, *ast.AssignStmt, *ast.ReturnStmt, *ast.GoStmt, *ast.DeferStmt,
			*ast.DeclStmt, *ast.IncDecStmt:
			span(node.Pos(), node.End())
		case *ast.IfStmt:
			span(node.Pos(), node.Body.Lbrace)
		case *ast.ForStmt:
			span(node.Pos(), node.Body.Lbrace)
		case *ast.RangeStmt:
			span(node.Pos(), node.Body.Lbrace)
		case *ast.SwitchStmt:
			span(node.Pos(), node.Body.Lbrace)
		case *ast.TypeSwitchStmt:
			span(node.Pos(), node.Body.Lbrace)
		case *ast.CaseClause:
			span(node.Pos(), node.Colon)
		case *ast.SelectStmt:
			// With one case it compiles to a plain operation, on the line of either.
			if clauses := node.Body.List; len(clauses) == 1 {
				span(node.Pos(), clauses[0].(*ast.CommClause).Colon)
			}
		}
		return true
	})
	return spans
}

// subjects holds the expression that each operation is on, by the position that SSA gives the operation.
type subjects map[token.Pos]string

func subjectsIn(files []*ast.File) subjects {
	found := subjects{}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			found.note(node)
		}
	}
	return found
}

func (s subjects) note(node ast.Node) {
	switch node := node.(type) {
	case *ast.SendStmt:
		s[node.Arrow] = types.ExprString(node.Chan)
	case *ast.UnaryExpr:
		if node.Op == token.ARROW {
			s[node.OpPos] = types.ExprString(node.X)
		}
	case *ast.RangeStmt:
		s[node.For] = types.ExprString(node.X)
	case *ast.AssignStmt:
		for i, value := range node.Rhs {
			s.noteMade(node.Lhs[i], value)
		}
	case *ast.ValueSpec:
		for i, value := range node.Values {
			s.noteMade(node.Names[i], value)
		}
	case *ast.KeyValueExpr:
		s.noteMade(node.Key, node.Value)
	case *ast.CallExpr:
		if method, ok := node.Fun.(*ast.SelectorExpr); ok && waitingMethods[method.Sel.Name] {
			s[node.Lparen] = types.ExprString(method.X)
		} else if isCallOf(node, "close") && len(node.Args) == 1 {
			s[node.Lparen] = types.ExprString(node.Args[0])
		}
	}
}

var waitingMethods = map[string]bool{"Lock": true, "RLock": true, "Unlock": true, "RUnlock": true, "Wait": true,
	"Add": true, "Done": true, "Signal": true, "Broadcast": true, "Do": true}

func (s subjects) noteMade(target, value ast.Expr) {
	if call, ok := value.(*ast.CallExpr); ok && isCallOf(call, "make") {
		s[call.Lparen] = types.ExprString(target)
	}
}

func isCallOf(call *ast.CallExpr, name string) bool {
	callee, ok := call.Fun.(*ast.Ident)
	return ok && callee.Name == name
}
