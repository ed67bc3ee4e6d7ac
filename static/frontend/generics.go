package main

import (
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

var identifier = regexp.MustCompile(`[\pL_][\pL\pN_.]*`)

// instantiateExported makes a library's initializer mention one instance of each generic function and type that it
// exports, since only instances have code. It returns the names of those for which it found no type arguments.
func instantiateExported(p *packages.Package) (failed []string) {
	for _, name := range p.Types.Scope().Names() {
		object := p.Types.Scope().Lookup(name)
		if named, ok := object.Type().(*types.Named); ok && named.Obj() == object {
			for method := range named.Methods() {
				if method.Exported() && method.Signature().TypeParams().Len() > 0 {
					failed = append(failed, p.PkgPath+"."+name+"."+method.Name())
				}
			}
		}
		generic, ok := object.Type().(interface{ TypeParams() *types.TypeParamList })
		if !ok || generic.TypeParams().Len() == 0 || !object.Exported() {
			continue
		}
		instance := name + "[" + strings.Join(typeArguments(generic.TypeParams(), p.Types), ", ") + "]"
		switch object.(type) {
		case *types.TypeName:
			instance = "(*" + instance + ")(nil)"
		case *types.Var:
			continue
		}
		if mention(p, object.Pos(), "[]interface{}{"+instance+"}") != nil {
			failed = append(failed, p.PkgPath+"."+name)
		}
	}
	return failed
}

func mention(p *packages.Package, at token.Pos, source string) error {
	expression, err := parser.ParseExprFrom(p.Fset, "", source, parser.SkipObjectResolution)
	if err == nil {
		err = types.CheckExpr(p.Fset, p.Types, at, expression, p.TypesInfo)
	}
	if err == nil {
		blank := types.NewVar(at, p.Types, "_", p.TypesInfo.TypeOf(expression))
		p.TypesInfo.InitOrder = append(p.TypesInfo.InitOrder, &types.Initializer{Lhs: []*types.Var{blank}, Rhs: expression})
	}
	return err
}

// typeArguments spells a type for each parameter. One constraint may name another parameter, as S ~[]E does.
func typeArguments(parameters *types.TypeParamList, home *types.Package) []string {
	qualifier := func(p *types.Package) string {
		if p == home {
			return ""
		}
		return p.Name()
	}
	var names, arguments []string
	for parameter := range parameters.TypeParams() {
		names = append(names, parameter.Obj().Name())
		arguments = append(arguments, types.TypeString(satisfying(parameter.Constraint()), qualifier))
	}
	for range names {
		for i := range arguments {
			arguments[i] = identifier.ReplaceAllStringFunc(arguments[i], func(word string) string {
				if other := slices.Index(names, word); other >= 0 && other != i {
					return arguments[other]
				}
				return word
			})
		}
	}
	return arguments
}

// satisfying prefers an interface, as nothing can be assumed of what that holds.
func satisfying(constraint types.Type) types.Type {
	switch set := constraint.Underlying().(type) {
	case *types.Union:
		return satisfying(set.Term(0).Type())
	case *types.Interface:
		if set.IsMethodSet() {
			return constraint
		}
		for embedded := range set.EmbeddedTypes() {
			if part, ok := embedded.Underlying().(*types.Interface); !ok || !part.IsMethodSet() {
				return satisfying(embedded)
			}
		}
		return types.Typ[types.Int] // It is comparable.
	}
	return constraint
}
