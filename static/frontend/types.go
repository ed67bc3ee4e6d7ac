package main

import (
	"fmt"
	"go/types"
	"iter"
	"strings"
)

// The values of ir::TypeKind.
const (
	basicKind = iota
	unsafeKind
	pointerKind
	sliceKind
	arrayKind
	chanKind
	mapKind
	structKind
	tupleKind
	funcKind
	interfaceKind
)

// A typeTable spells each type so that identical ones, in any package, get the same identity and no others do.
type typeTable struct {
	typeIDs     map[types.Type]int
	spelled     map[[2]string]int // Identical types may differ in name, as byte and uint8 do.
	selectorIDs map[selectorRecord]int
	named       []*types.Named // Those whose underlying types are still to be described.
	// A local type belongs to a function, or to one instance of it. It is first met there, as nothing else can name it.
	scope  string
	locals map[*types.TypeName]string
}

func newTypeTable() typeTable {
	return typeTable{typeIDs: map[types.Type]int{}, spelled: map[[2]string]int{}, selectorIDs: map[selectorRecord]int{},
		locals: map[*types.TypeName]string{}}
}

func (e *exporter) selectorID(method *types.Func) int {
	return number(e.selectorIDs, &e.selectors, selectorRecord{e.typeID(method.Signature()), method.Exported(), method.Id()})
}

func (e *exporter) typeID(t types.Type) int {
	t = types.Unalias(t)
	if id, known := e.typeIDs[t]; known {
		return id
	}
	record := &typeRecord{kind: none, underlying: none, elem: none, key: none}
	record.identity = e.describe(record, t)
	id, added := intern(e.spelled, &e.types, [2]string{record.identity, record.name}, record)
	if named, ok := t.(*types.Named); ok && added && !e.isForeign(t) {
		e.named = append(e.named, named)
	}
	e.typeIDs[t] = id
	return id
}

func (e *exporter) describeNamed() {
	for ; len(e.named) > 0; e.named = e.named[1:] {
		underlying := e.typeID(e.named[0].Underlying())
		e.types[e.typeID(e.named[0])].underlying = underlying
	}
}

func (e *exporter) identity(t types.Type) string {
	id := e.typeID(t)
	return e.types[id].identity
}

func (e *exporter) identities(list iter.Seq[types.Type]) string {
	var spelled []string
	for t := range list {
		spelled = append(spelled, e.identity(t))
	}
	return strings.Join(spelled, ", ")
}

func isPackageLevel(name *types.TypeName) bool {
	return name.Pkg() != nil && name.Pkg().Scope().Lookup(name.Name()) == name
}

// isForeign says that another package's entry has the type, with its methods and those of the pointer to it.
func (e *exporter) isForeign(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.TypeArgs().Len() == 0 && named.Obj().Pkg() != e.own.Pkg && isPackageLevel(named.Obj())
}

// describe returns the type's identity.
func (e *exporter) describe(record *typeRecord, t types.Type) string {
	holding := func(kind int, prefix string, elem types.Type) string {
		record.kind, record.elem = kind, e.typeID(elem)
		return prefix + e.identity(elem)
	}
	var parts []string
	switch t := t.(type) {
	case *types.Named:
		return e.describeName(record, t)
	case *types.Basic:
		if record.kind, record.name = basicKind, t.Name(); t.Kind() == types.UnsafePointer {
			record.kind = unsafeKind
		}
		if t.Kind() == types.Byte {
			return "byte"
		}
		return types.Typ[t.Kind()].String()
	case *types.Pointer:
		return holding(pointerKind, "*", t.Elem())
	case *types.Slice:
		return holding(sliceKind, "[]", t.Elem())
	case *types.Array:
		record.length = t.Len()
		return holding(arrayKind, fmt.Sprintf("[%d]", t.Len()), t.Elem())
	case *types.Chan:
		record.name = types.TypeString(t, (*types.Package).Name)
		return holding(chanKind, [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()], t.Elem())
	case *types.Map:
		record.key = e.typeID(t.Key())
		return holding(mapKind, "map["+e.identity(t.Key())+"]", t.Elem())
	case *types.Struct:
		record.kind = structKind
		for i := range t.NumFields() {
			field := t.Field(i)
			record.fields = append(record.fields, fieldRecord{e.typeID(field.Type()), field.Exported() || field.Embedded(), field.Name()})
			parts = append(parts, fmt.Sprintf("%s %s %d%q", field.Id(), e.identity(field.Type()), flag(field.Embedded()), t.Tag(i)))
		}
		return "struct{" + strings.Join(parts, "; ") + "}"
	case *types.Tuple:
		record.kind = tupleKind
		for variable := range t.Variables() {
			record.fields = append(record.fields, fieldRecord{typ: e.typeID(variable.Type())})
			parts = append(parts, e.identity(variable.Type()))
		}
		return "(" + strings.Join(parts, ", ") + ")"
	case *types.Signature:
		for result := range t.Results().Variables() {
			record.results = append(record.results, e.typeID(result.Type()))
			parts = append(parts, e.identity(result.Type()))
		}
		parameters := e.describe(record, t.Params()) + strings.Repeat("...", flag(t.Variadic()))
		record.kind = funcKind
		return "func" + parameters + " (" + strings.Join(parts, ", ") + ")"
	case *types.Interface:
		if record.kind = interfaceKind; t.NumMethods() == 0 {
			return "any"
		}
		e.typeIDs[t] = e.typeID(types.Universe.Lookup("any").Type()) // Only the compiler refuses one that contains itself.
		for method := range t.Methods() {
			record.methods = append(record.methods, methodRecord{e.selectorID(method), none})
			parts = append(parts, method.Id()+" "+e.identity(method.Signature()))
		}
		return "interface{" + strings.Join(parts, "; ") + "}"
	}
	panic("unexpected type " + t.String())
}

func (e *exporter) describeName(record *typeRecord, t *types.Named) (identity string) {
	name := t.Obj()
	if record.name = name.Name(); name.Pkg() == nil {
		return name.Name()
	}
	record.name, identity = linkerPath(name.Pkg())+"."+name.Name(), name.Pkg().Path()+"."+name.Name()
	if !isPackageLevel(name) && name.Pos().IsValid() { // go/ssa has types of its own, which are nowhere.
		if e.locals[name] == "" {
			e.locals[name] = fmt.Sprintf(" {%s %q}", e.scope, e.unit.Fset.PositionFor(name.Pos(), false))
		}
		identity += e.locals[name]
	}
	if t.TypeArgs().Len() > 0 {
		identity += "[" + e.identities(t.TypeArgs().Types()) + "]"
	}
	return identity
}

// addDynamic adds what a type needs if an interface holds it: its methods, and the types that reflection can derive
// from it, with theirs.
func (e *exporter) addDynamic(t types.Type) int {
	t = types.Unalias(t)
	id := e.typeID(t)
	record := e.types[id]
	if pointer, ok := t.(*types.Pointer); record.dynamic || e.isForeign(t) || ok && e.isForeign(pointer.Elem()) {
		return id
	}
	record.dynamic = true
	derive := func(from types.Type) { record.derived = append(record.derived, e.addDynamic(from)) }
	for selection := range e.own.Prog.MethodSets.MethodSet(t).Methods() {
		method := selection.Obj().(*types.Func)
		if function := e.own.Prog.MethodValue(selection); function != nil {
			record.methods = append(record.methods, methodRecord{e.selectorID(method), e.functionID(function)})
			if method.Exported() {
				e.addDynamic(method.Signature()) // The linker finds it through the selector.
			}
		} else if method.Exported() && types.IsInterface(t) {
			derive(method.Signature())
		}
	}
	switch t := t.(type) {
	case *types.Named:
		if owner := t.Obj().Pkg(); owner != nil && e.loaded.isOpaque(owner.Path()) {
			return id
		}
		derive(types.NewPointer(t))
	case *types.Struct:
		derive(types.NewPointer(t))
	}
	switch t := t.Underlying().(type) {
	case *types.Map:
		derive(t.Key())
		derive(t.Elem())
	case interface{ Elem() types.Type }:
		derive(t.Elem())
	case *types.Struct:
		for field := range t.Fields() {
			derive(field.Type())
		}
	case *types.Signature:
		for _, tuple := range []*types.Tuple{t.Params(), t.Results()} {
			for variable := range tuple.Variables() {
				derive(variable.Type())
			}
		}
	}
	return id
}
