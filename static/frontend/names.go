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
		if _, loopBody := function.Syntax().(*ast.RangeStmt); loopBody {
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

// sourceText is what the syntax of one function says that its SSA does not.
type sourceText struct {
	// The expression that an operation is on, by the position that SSA gives the operation.
	subjects map[token.Pos]string
	// First and last lines of statements that span several. The compiler may put their code on any of those lines.
	spans [][2]int
}

func readSourceText(function *ssa.Function) sourceText {
	text := sourceText{subjects: map[token.Pos]string{}, spans: [][2]int{}}
	root := function.Syntax()
	if root == nil {
		return text
	}
	span := func(from, to token.Pos) {
		first, last := function.Prog.Fset.Position(from).Line, function.Prog.Fset.Position(to).Line
		if first < last {
			text.spans = append(text.spans, [2]int{first, last})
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
		text.noteSubject(node)
		return true
	})
	return text
}

func (text sourceText) noteSubject(node ast.Node) {
	switch node := node.(type) {
	case *ast.SendStmt:
		text.subjects[node.Arrow] = types.ExprString(node.Chan)
	case *ast.UnaryExpr:
		if node.Op == token.ARROW {
			text.subjects[node.OpPos] = types.ExprString(node.X)
		}
	case *ast.RangeStmt:
		text.subjects[node.For] = types.ExprString(node.X)
	case *ast.AssignStmt:
		for i, value := range node.Rhs {
			text.noteMade(node.Lhs[i], value)
		}
	case *ast.ValueSpec:
		for i, value := range node.Values {
			text.noteMade(node.Names[i], value)
		}
	case *ast.KeyValueExpr:
		text.noteMade(node.Key, node.Value)
	case *ast.CallExpr:
		if method, ok := node.Fun.(*ast.SelectorExpr); ok && waitingMethods[method.Sel.Name] {
			text.subjects[node.Lparen] = types.ExprString(method.X)
		} else if isCallOf(node, "close") && len(node.Args) == 1 {
			text.subjects[node.Lparen] = types.ExprString(node.Args[0])
		}
	}
}

var waitingMethods = map[string]bool{"Lock": true, "RLock": true, "Unlock": true, "RUnlock": true, "Wait": true,
	"Add": true, "Done": true, "Signal": true, "Broadcast": true, "Do": true}

func (text sourceText) noteMade(target, value ast.Expr) {
	if call, ok := value.(*ast.CallExpr); ok && isCallOf(call, "make") {
		text.subjects[call.Lparen] = types.ExprString(target)
	}
}

func isCallOf(call *ast.CallExpr, name string) bool {
	callee, ok := call.Fun.(*ast.Ident)
	return ok && callee.Name == name
}
