package main

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"strconv"

	"golang.org/x/tools/go/packages"
)

// Where go/ssa would build something other than what Go does, the syntax is changed first.

// checkReceivers spells (*p).M as (&*p).M if M takes a pointer, since both panic if p is nil.
func checkReceivers(p *packages.Package) {
	for selector, selection := range p.TypesInfo.Selections {
		star, isStar := ast.Unparen(selector.X).(*ast.StarExpr)
		if !isStar || selection.Kind() != types.MethodVal || selection.Indirect() || len(selection.Index()) != 1 {
			continue
		}
		_, isPointer := selection.Recv().Underlying().(*types.Pointer)
		receiver := selection.Obj().(*types.Func).Signature().Recv()
		if _, takesPointer := types.Unalias(receiver.Type()).(*types.Pointer); takesPointer && !isPointer {
			selector.X = &ast.UnaryExpr{OpPos: star.Pos(), Op: token.AND, X: selector.X}
			p.TypesInfo.Types[selector.X] = types.TypeAndValue{Type: types.NewPointer(selection.Recv())}
		}
	}
}

// countOverArrays spells `for i := range *p` with the array's length. Go does not evaluate *p, so it cannot panic.
func countOverArrays(p *packages.Package) {
	for _, file := range p.Syntax {
		for node := range ast.Preorder(file) {
			loop, isRange := node.(*ast.RangeStmt)
			if !isRange || loop.Value != nil {
				continue
			}
			ranged := p.TypesInfo.TypeOf(loop.X).Underlying()
			if pointer, isPointer := ranged.(*types.Pointer); isPointer {
				ranged = pointer.Elem().Underlying()
			}
			_, isName := loop.X.(*ast.Ident)
			if array, isArray := ranged.(*types.Array); isArray && !isName && !callsOrReceives(p.TypesInfo, loop.X) {
				loop.X = &ast.BasicLit{ValuePos: loop.X.Pos(), Kind: token.INT, Value: strconv.FormatInt(array.Len(), 10)}
				p.TypesInfo.Types[loop.X] = types.TypeAndValue{Type: types.Typ[types.Int], Value: constant.MakeInt64(array.Len())}
			}
		}
	}
}

func callsOrReceives(info *types.Info, expression ast.Expr) (found bool) {
	ast.Inspect(expression, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncLit:
			return false
		case *ast.UnaryExpr:
			found = found || node.Op == token.ARROW
		case *ast.CallExpr:
			found = found || (!info.Types[node.Fun].IsType() && info.Types[node].Value == nil)
		}
		return !found
	})
	return found
}
