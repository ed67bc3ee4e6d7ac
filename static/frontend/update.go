package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"
)

// each visits the units side by side. They start in order, so a visit may wait for an earlier one.
func each(units []*unit, visit func(*unit)) {
	var running sync.WaitGroup
	slots := make(chan bool, 4*runtime.GOMAXPROCS(0))
	for _, u := range units {
		slots <- true
		running.Go(func() { visit(u); <-slots })
	}
	running.Wait()
}

// computeKeys reads the source. An entry is made from these very bytes, whatever becomes of the files meanwhile. Build
// settings matter only through the files that they select or generate, so builds that agree on those share entries.
func (loaded *program) computeKeys() error {
	self, err := os.ReadFile("/proc/self/exe")
	common := digestOf(sha256.Sum256(self), loaded.goVersion, loaded.data, os.Getenv("GODEBUG"), os.Getenv("GOEXPERIMENT"))
	each(loaded.units, func(u *unit) {
		names := u.CompiledGoFiles
		if u.origin != standard {
			names = slices.Concat(names, u.GoFiles, u.assemblyFiles())
		}
		hash := sha256.New()
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			text, err := loaded.readFile(name)
			if err != nil {
				u.complain(name+":1", errors.Unwrap(err).Error())
			}
			u.texts[name] = text
			fmt.Fprintf(hash, "%q %d\n", name, len(text))
			hash.Write(text)
		}
		u.key = digestOf(common, u.PkgPath, u.Name, u.language, u.CompiledGoFiles, hash.Sum(nil),
			u.origin == standard, u.opaque, u.instantiates, u.isTestMain)
		u.hintKey = digestOf(common, u.ID, u.Dir, loaded.survey)
	})
	for _, u := range loaded.units {
		for _, path := range slices.Sorted(maps.Keys(u.imports)) {
			u.key = digestOf(u.key, path, u.imports[path].key)
		}
	}
	return err
}

// update gives each package its entry, from the cache or else from source. It calls `compiles` once it knows that.
//
// A stale package is checked against the export data of its imports, which lacks the bodies of generics. If it turns out
// to instantiate one, it is done again, with that package read from source. The cache keeps a hint of those packages.
func (loaded *program) update(store cache, compiles func()) error {
	each(loaded.units, func(u *unit) {
		// Several variants of a package are left only if the go command has complained.
		if encoded := store.get(u.key); encoded != nil && len(loaded.byPath) == len(loaded.units) {
			u.file, u.declarations = store.file(u.key), bytes.Clone(firstData(encoded))
		} else {
			u.generics = strings.Fields(string(store.get(u.hintKey)))
		}
	})
	for wrote := false; ; wrote = true {
		stale := slices.DeleteFunc(slices.Clone(loaded.units), func(u *unit) bool { return !u.isStale() })
		loaded.typeCheck(stale)
		if err := loaded.complaints(); err != nil {
			return err
		}
		compiles()
		if len(stale) == 0 {
			if wrote && store.dir != "" {
				inUse := map[string]bool{}
				for _, u := range loaded.units {
					inUse[u.key] = true
				}
				store.trim(inUse)
			}
			return nil
		}
		write("progress", fmt.Sprintf("building SSA for %d packages", len(stale)))
		prog := loaded.createSSA()
		each(stale, func(u *unit) { loaded.export(u, prog, store) })
	}
}

func (loaded *program) export(u *unit, prog *ssa.Program, store cache) {
	made, generics := exportPackage(loaded, u, prog.Package(u.Types))
	if slices.ContainsFunc(generics, func(path string) bool { return !loaded.byPath[path].fromSource }) {
		u.generics = append(u.generics, generics...)
		return
	}
	if len(generics) > 0 {
		store.put(u.hintKey, []byte(strings.Join(generics, " ")))
	}
	if u.declarations, u.entry = made.declarations, marshal(made); store.put(u.key, u.entry) {
		u.file, u.entry = store.file(u.key), nil
	}
}

// typeCheck gives every package its types: from source, from export data, or only as far as others' export data goes.
func (loaded *program) typeCheck(stale []*unit) {
	generics := map[string]bool{}
	for _, u := range stale {
		for _, path := range u.generics {
			generics[path] = true
		}
	}
	loaded.fset = token.NewFileSet()
	known, imported, done := map[string]*types.Package{}, map[*unit]bool{}, map[*unit]chan bool{}
	for _, u := range loaded.units {
		u.Fset, u.Types, u.Syntax, u.TypesInfo = loaded.fset, types.NewPackage(u.PkgPath, u.Name), nil, nil
		if u.PkgPath == "unsafe" {
			u.Types = types.Unsafe
		}
		known[u.PkgPath], done[u] = u.Types, make(chan bool)
		u.fromSource = u.isStale() || generics[u.PkgPath]
		for _, other := range u.imports {
			imported[other] = imported[other] || u.fromSource
		}
	}
	var importing sync.Mutex
	each(loaded.units, func(u *unit) {
		defer close(done[u])
		if u.fromSource {
			u.parse()
		}
		for _, other := range u.imports {
			<-done[other]
		}
		switch {
		case u.Types == types.Unsafe:
		case u.fromSource:
			u.check()
		case imported[u]:
			importing.Lock()
			defer importing.Unlock()
			must(gcexportdata.Read(bytes.NewReader(u.declarations), u.Fset, known, u.PkgPath))
		}
	})
}

func (u *unit) complain(position, message string) {
	u.Errors = append(u.Errors, packages.Error{Pos: position, Msg: message})
}

// parse drops the bodies that will not be exported.
func (u *unit) parse() {
	for _, name := range u.CompiledGoFiles {
		file, err := parser.ParseFile(u.Fset, name, u.texts[name], parser.AllErrors|parser.ParseComments|parser.SkipObjectResolution)
		mistakes, _ := err.(scanner.ErrorList)
		for _, mistake := range mistakes {
			u.complain(mistake.Pos.String(), mistake.Msg)
		}
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && (u.opaque || !u.isStale() && !isGeneric(function)) {
				function.Body = nil
			}
		}
		u.Syntax = append(u.Syntax, file)
	}
}

func isGeneric(function *ast.FuncDecl) bool {
	if function.Recv != nil {
		for node := range ast.Preorder(function.Recv) {
			switch node.(type) {
			case *ast.IndexExpr, *ast.IndexListExpr:
				return true
			}
		}
	}
	return function.Type.TypeParams != nil
}

func (u *unit) Import(path string) (*types.Package, error) {
	if path == "unsafe" {
		return types.Unsafe, nil
	}
	if u.imports[path] != nil {
		return u.imports[path].Types, nil
	}
	var stack []string
	for above := u; above != nil; above = above.importer {
		stack = slices.Insert(stack, 0, above.ID)
	}
	if slices.Contains(stack, path) { // The listing leaves out the import that closes a cycle.
		return nil, fmt.Errorf("import cycle: %s", stack)
	}
	return nil, fmt.Errorf("no metadata for %s", path)
}

func (u *unit) check() {
	u.TypesInfo = &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{},
		Uses: map[*ast.Ident]types.Object{}, Implicits: map[ast.Node]types.Object{}, Instances: map[*ast.Ident]types.Instance{},
		Scopes: map[ast.Node]*types.Scope{}, Selections: map[*ast.SelectorExpr]*types.Selection{}, FileVersions: map[*ast.File]string{}}
	config := &types.Config{Importer: u, GoVersion: u.language, Sizes: types.SizesFor("gc", "amd64"), Error: func(err error) {
		// Without their bodies, functions leave imports unused.
		if mistake := err.(types.Error); u.isStale() && !u.opaque {
			u.complain(u.Fset.Position(mistake.Pos).String(), mistake.Msg)
		}
	}}
	_ = types.NewChecker(config, u.Fset, u.Types, u.TypesInfo).Files(u.Syntax) // Error has had them all.
}

func (loaded *program) createSSA() *ssa.Program {
	mode := ssa.InstantiateGenerics
	if loaded.data {
		mode |= ssa.NaiveForm
	}
	prog := ssa.NewProgram(loaded.fset, mode)
	for _, u := range loaded.units {
		if u.opaque {
			u.Syntax, u.TypesInfo = nil, nil
		}
		if u.instantiates && u.isStale() && u.TypesInfo != nil {
			u.uninstantiated = instantiateExported(u.Package)
		}
		u.subjects = subjectsIn(u.Syntax) // First, as findings quote the source as it is written.
		if loaded.data {
			countOverArrays(u.Package)
		}
		if u.origin != standard && u.TypesInfo != nil {
			checkReceivers(u.Package)
		}
		prog.CreatePackage(u.Types, u.Syntax, u.TypesInfo, true)
	}
	return prog
}
