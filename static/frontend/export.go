package main

import (
	"cmp"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

type packageRecord struct {
	Path   string `json:"path"`
	Origin string `json:"origin"`
	Opaque bool   `json:"opaque"`
	Init   int    `json:"init"`
	// Whether it imports unsafe, and so could turn an address that reflection gave it back into a pointer.
	Unsafe bool `json:"unsafe"`
}

type globalRecord struct {
	Name    string `json:"name"`
	Type    int    `json:"type"` // Of the variable, not of its address.
	Package int    `json:"package"`
	File    int    `json:"file"`
	Line    int    `json:"line"`
}

type programRecord struct {
	oldBehaviour
	GoVersion        string           `json:"goVersion"`
	Name             string           `json:"name"`
	Main             int              `json:"main"`
	Packages         []packageRecord  `json:"packages"`
	Files            []string         `json:"files"`
	Types            []*typeRecord    `json:"types"`
	Selectors        []selectorRecord `json:"selectors"`
	Globals          []globalRecord   `json:"globals"`
	Exported         []int            `json:"exported"` // A library's functions, which its users call.
	ExposedFunctions []int            `json:"exposedFunctions"`
	ExposedGlobals   []int            `json:"exposedGlobals"`
	Callbacks        []int            `json:"callbacks"`
	Uninstantiated   []string         `json:"uninstantiated"`
	Unread           []string         `json:"unread"`
}

// An exporter numbers what it meets, and fills the tables that end the stream.
type exporter struct {
	prog      *ssa.Program
	linkage   *linkage
	record    programRecord
	types     typeTable
	functions map[*ssa.Function]int
	packages  map[*types.Package]int
	globals   map[*ssa.Global]int
	files     map[string]int
	data      bool
}

func buildSSA(loaded *program, data bool) *ssa.Program {
	mode := ssa.InstantiateGenerics
	if data {
		mode |= ssa.NaiveForm
		countOverArrays(loaded)
	}
	if undo := checkReceivers(loaded); !data {
		defer undo() // Findings quote the receiver as it is written.
	}
	prog := ssa.NewProgram(loaded.roots[0].Fset, mode)
	for _, p := range loaded.packages {
		if loaded.isOpaque(p.PkgPath) {
			prog.CreatePackage(p.Types, nil, nil, true)
		} else {
			prog.CreatePackage(p.Types, p.Syntax, p.TypesInfo, true)
		}
	}
	prog.Build()
	return prog
}

func export(loaded *program, b *build, data bool, out *stream) {
	var uninstantiated []string
	if loaded.survey != nil {
		uninstantiated = instantiateExported(loaded)
	}
	prog := buildSSA(loaded, data)
	e := &exporter{prog: prog, linkage: findLinkage(loaded, prog), functions: map[*ssa.Function]int{},
		packages: map[*types.Package]int{}, globals: map[*ssa.Global]int{}, files: map[string]int{}, data: data}
	if data {
		e.linkage.exposed = append(e.linkage.exposed, variablesSetElsewhere(loaded, prog)...)
	}
	e.types.selectorIDs = map[selectorRecord]int{}
	e.record = programRecord{oldBehaviour: loaded.old, GoVersion: b.goVersion, Name: loaded.roots[0].PkgPath, Main: none,
		Uninstantiated: uninstantiated}
	for id, p := range loaded.packages {
		e.packages[p.Types] = id
	}

	exported := libraryFunctions(loaded, prog)
	reached := e.reachAll(loaded, exported)
	functions := e.number(reached.functions)
	if loaded.survey != nil {
		e.record.Unread = concurrentTests(loaded, functions)
		exported = append(exported, exportedInstances(loaded, functions)...)
	}
	out.progress("exporting %d functions", len(functions))
	for _, function := range functions {
		out.write("function", e.function(function))
	}

	for _, t := range reached.dynamic {
		e.addMethods(t)
	}
	for _, p := range loaded.packages {
		_, importsUnsafe := p.Imports["unsafe"]
		e.record.Packages = append(e.record.Packages, packageRecord{p.PkgPath, loaded.origin(p), loaded.isOpaque(p.PkgPath),
			e.functions[prog.Package(p.Types).Func("init")], importsUnsafe})
	}
	if loaded.main != nil {
		e.record.Main = e.functionID(prog.Package(loaded.main.Types).Func("main"))
	}
	e.record.Exported, e.record.Callbacks = e.functionIDs(exported), e.functionIDs(e.linkage.callbacks)
	for _, value := range e.linkage.exposed {
		switch value := value.(type) {
		case *ssa.Function:
			e.record.ExposedFunctions = append(e.record.ExposedFunctions, e.functions[value])
		case *ssa.Global:
			e.record.ExposedGlobals = append(e.record.ExposedGlobals, e.global(value))
		}
	}
	if b.tests {
		// The generated file lies in the build cache, and is compiled under another name.
		e.record.Files[e.files[loaded.main.CompiledGoFiles[0]]] = "_testmain.go"
	}
	e.record.Types, e.record.Selectors = e.types.records, e.types.selectors
	out.write("program", e.record)
}

func libraryFunctions(loaded *program, prog *ssa.Program) []*ssa.Function {
	if loaded.main != nil {
		return nil
	}
	var exported []*ssa.Function
	for _, p := range loaded.roots {
		for _, function := range declaredFunctions(prog.Package(p.Types)) {
			if p.Name != "main" && token.IsExported(function.Name()) {
				exported = append(exported, function)
			}
		}
	}
	return exported
}

func (e *exporter) reachAll(loaded *program, exported []*ssa.Function) *reach {
	reached := &reach{loaded: loaded, prog: e.prog, linkage: e.linkage, seen: map[*ssa.Function]bool{}}
	for _, p := range loaded.packages {
		reached.function(e.prog.Package(p.Types).Func("init"))
	}
	if loaded.main != nil {
		reached.function(e.prog.Package(loaded.main.Types).Func("main"))
	}
	if loaded.survey != nil {
		for _, p := range loaded.roots {
			for _, function := range declaredFunctions(e.prog.Package(p.Types)) {
				reached.function(function)
			}
		}
	}
	for _, function := range slices.Concat(exported, e.linkage.callbacks) {
		reached.function(function)
	}
	for _, value := range e.linkage.exposed {
		function, _ := value.(*ssa.Function)
		reached.function(function)
	}
	reached.finish()
	return reached
}

// number orders functions by package and name, so that the same source gives the same ids.
func (e *exporter) number(functions []*ssa.Function) []*ssa.Function {
	names := make(map[*ssa.Function]string, len(functions))
	for _, function := range functions {
		names[function] = function.String()
	}
	slices.SortStableFunc(functions, func(a, b *ssa.Function) int {
		return cmp.Or(cmp.Compare(e.packageID(functionPackage(a)), e.packageID(functionPackage(b))),
			cmp.Compare(names[a], names[b]))
	})
	for id, function := range functions {
		e.functions[function] = id
	}
	return functions
}

func (e *exporter) addMethods(t types.Type) {
	methods := e.prog.MethodSets.MethodSet(t)
	if methods.Len() == 0 {
		return
	}
	id := e.types.id(t)
	record := e.types.records[id]
	for method := range methods.Methods() {
		if function := e.prog.MethodValue(method); function != nil {
			record.Methods = append(record.Methods,
				[2]int{e.types.selector(method.Obj().(*types.Func)), e.functions[function]})
		}
	}
	if record.Kind == "pointer" && record.Underlying == id {
		e.types.records[record.Elem].Pointer = id
	}
}

func (e *exporter) packageID(p *types.Package) int {
	if id, known := e.packages[p]; known {
		return id
	}
	return none
}

func (e *exporter) functionID(function *ssa.Function) int {
	if function == nil {
		return none
	}
	return e.functions[function]
}

func (e *exporter) functionIDs(functions []*ssa.Function) []int {
	var ids []int
	for _, function := range functions {
		ids = append(ids, e.functions[function])
	}
	return ids
}

func (e *exporter) global(global *ssa.Global) int {
	id, known := e.globals[global]
	if !known {
		id = len(e.record.Globals)
		e.globals[global] = id
		file, line := e.position(global.Pos())
		e.record.Globals = append(e.record.Globals, globalRecord{global.Name(),
			e.types.id(global.Type().Underlying().(*types.Pointer).Elem()), e.packageID(global.Pkg.Pkg), file, line})
	}
	return id
}

// position follows //line directives, as the compiler's line tables do.
func (e *exporter) position(pos token.Pos) (file, line int) {
	if !pos.IsValid() {
		return none, 0
	}
	position := e.prog.Fset.Position(pos)
	file, known := e.files[position.Filename]
	if !known {
		file = len(e.record.Files)
		e.files[position.Filename] = file
		e.record.Files = append(e.record.Files, position.Filename)
	}
	return file, position.Line
}
