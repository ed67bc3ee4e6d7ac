package main

import (
	"bytes"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/ssa"
)

// An exporter fills the entry of one package. Whether its imports came from source or from the cache must not show.
type exporter struct {
	entry
	loaded *program
	unit   *unit
	own    *ssa.Package

	typeTable
	functionIDs                map[*ssa.Function]int
	globalIDs                  map[*ssa.Global]int
	packageIDs, fileIDs, opIDs map[string]int
	undescribed                []*ssa.Function
	generics                   map[string]bool
}

// exportPackage also names the other packages whose generics this one instantiates.
func exportPackage(loaded *program, u *unit, own *ssa.Package) (*entry, []string) {
	e := &exporter{loaded: loaded, unit: u, own: own, typeTable: newTypeTable(), functionIDs: map[*ssa.Function]int{},
		globalIDs: map[*ssa.Global]int{}, packageIDs: map[string]int{}, fileIDs: map[string]int{}, opIDs: map[string]int{},
		generics: map[string]bool{}}
	own.Build()
	e.init, e.main, e.uninstantiated = e.functionID(own.Func("init")), e.functionID(own.Func("main")), u.uninstantiated
	for _, name := range slices.Sorted(maps.Keys(own.Members)) {
		e.addMember(own.Members[name])
	}
	e.addLinkage()
	for e.describeNamed(); len(e.undescribed) > 0; e.describeNamed() {
		function := e.undescribed[0]
		e.undescribed = e.undescribed[1:]
		e.describeFunction(function)
	}
	if u.Types != types.Unsafe {
		var declarations bytes.Buffer
		must(0, gcexportdata.Write(&declarations, u.Fset, u.Types))
		e.declarations = declarations.Bytes()
	}
	return &e.entry, slices.Sorted(maps.Keys(e.generics))
}

func (e *exporter) addMember(member ssa.Member) {
	declare := func(function *ssa.Function) {
		if function.Signature.TypeParams().Len() == 0 {
			e.declared = append(e.declared, e.functionID(function))
		}
	}
	switch member := member.(type) {
	case *ssa.Global:
		e.globalID(member)
	case *ssa.Function:
		declare(member)
	case *ssa.Type:
		if named, ok := member.Type().(*types.Named); ok && named.TypeParams().Len() == 0 {
			for method := range named.Methods() {
				declare(e.own.Prog.FuncValue(method))
			}
			e.addDynamic(named)
			e.addDynamic(types.NewPointer(named))
		}
	}
}

// intern numbers the distinct items of a list.
func intern[Key comparable, Item any](ids map[Key]int, list *[]Item, key Key, item Item) (id int, added bool) {
	id, known := ids[key]
	if !known {
		id, ids[key], *list = len(*list), len(*list), append(*list, item)
	}
	return id, !known
}

func number[Item comparable](ids map[Item]int, list *[]Item, item Item) int {
	id, _ := intern(ids, list, item, item)
	return id
}

func (e *exporter) packageID(p *types.Package) int {
	if p == nil {
		return none
	}
	return number(e.packageIDs, &e.packages, p.Path())
}

func (e *exporter) functionID(function *ssa.Function) int {
	if function == nil {
		return none
	}
	if id, known := e.functionIDs[function]; known {
		return id
	}
	record := &functionRecord{pkg: e.packageID(functionPackage(function)), kind: none, identity: e.identityOf(function),
		unique: strings.Contains(function.Name()[strings.LastIndexByte(function.Name(), ']')+1:], "$")}
	id, _ := intern(e.functionIDs, &e.functions, function, record)
	// Instances and wrappers are of no package.
	if function.Pkg == e.own || function.Pkg == nil && !strings.HasPrefix(function.Synthetic, "from type information") {
		e.undescribed = append(e.undescribed, function)
	}
	return id
}

// identityOf is the function's String, but with one spelling for each type. The linker also sorts by it.
func (e *exporter) identityOf(function *ssa.Function) string {
	name := function.Name()
	if parent := function.Parent(); parent != nil {
		return e.identityOf(parent) + name[strings.LastIndexByte(name, '$'):]
	}
	if base, _, generic := strings.Cut(name, "["); generic {
		name = base + "[" + e.identities(slices.Values(function.TypeArgs())) + "]" + name[strings.LastIndexByte(name, ']')+1:]
	}
	var receiver types.Type
	switch {
	case function.Signature.Recv() != nil:
		receiver = function.Signature.Recv().Type()
	case strings.HasSuffix(name, "$thunk"):
		receiver = function.Signature.Params().At(0).Type()
	case strings.HasSuffix(name, "$bound"):
		receiver = function.FreeVars[0].Type()
	default:
		return functionPackage(function).Path() + "." + name
	}
	return "(" + e.identity(receiver) + ")." + name
}

func (e *exporter) globalID(global *ssa.Global) int {
	id, added := intern(e.globalIDs, &e.globals, global, globalRecord{pkg: e.packageID(global.Pkg.Pkg), typ: none, name: global.Name()})
	if record := &e.globals[id]; added && global.Pkg == e.own {
		held := global.Type().Underlying().(*types.Pointer).Elem()
		record.typ = e.typeID(held)
		record.file, record.line = e.position(global.Pos())
		_, record.isChannel = held.Underlying().(*types.Chan)
	}
	return id
}

// position follows //line directives, as the compiler's line tables do.
func (e *exporter) position(pos token.Pos) (file, line int) {
	if !pos.IsValid() {
		return none, 0
	}
	position := e.unit.Fset.Position(pos)
	if e.unit.isTestMain && position.Filename == e.unit.CompiledGoFiles[0] {
		position.Filename = "_testmain.go" // It lies in the build cache, and is compiled under this name.
	}
	return number(e.fileIDs, &e.files, position.Filename), position.Line
}

// The values of ir::FunctionKind.
const (
	external = iota
	initializer
	loopBody
	wrapper
	source
)

func functionKind(function *ssa.Function) int {
	_, isLoop := function.Syntax().(*ast.RangeStmt)
	switch {
	case len(function.Blocks) == 0:
		return external
	case function.Synthetic == "package initializer":
		return initializer
	case isLoop:
		return loopBody
	case function.Syntax() == nil:
		return wrapper
	}
	return source
}

func (e *exporter) describeFunction(function *ssa.Function) {
	outermost := function
	for outermost.Parent() != nil {
		outermost = outermost.Parent()
	}
	e.scope = e.functions[e.functionIDs[outermost]].identity
	record := e.functions[e.functionIDs[function]]
	record.name, record.kind, record.parent = functionName(function), functionKind(function), e.functionID(function.Parent())
	record.signature, record.captures = e.typeID(function.Signature), len(function.FreeVars)
	record.exported, record.instance = token.IsExported(outermost.Name()), outermost.Origin() != nil
	if object := function.Object(); object != nil {
		record.declaredAs = object.Name()
	}
	if record.instance {
		if home := e.loaded.byPath[functionPackage(function).Path()]; home != e.unit && !home.opaque {
			e.generics[home.PkgPath] = true
		}
	}
	for _, argument := range function.TypeArgs() {
		record.typeArguments = append(record.typeArguments, e.typeID(argument))
	}
	if record.kind == external { // It may put what it is given into an interface.
		for _, given := range append(function.TypeArgs(), function.Signature) {
			e.addDynamic(given)
		}
	}
	e.describeBody(function, record)
}
