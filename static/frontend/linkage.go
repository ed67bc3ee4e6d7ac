package main

import (
	"net/url"
	"os"
	"regexp"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"
)

// linkage holds the references that the linker resolves and Go's types do not show.
type linkage struct {
	bodies    map[*ssa.Function]*ssa.Function // The definition behind a declaration, through go:linkname.
	exposed   []ssa.Value                     // Functions and variables that assembly or another name can reach.
	callbacks []*ssa.Function                 // Functions exported to C.
}

var assemblyReference = regexp.MustCompile(`([\w∕.·]*)·(\w+)(?:<\w+>)?(?:\+\d+)?\(SB\)`)

func findLinkage(loaded *program, prog *ssa.Program) *linkage {
	members := symbolTable(loaded, prog)
	found := &linkage{bodies: map[*ssa.Function]*ssa.Function{}}
	renamed := map[string][]ssa.Value{}
	var symbols []string
	for _, p := range loaded.packages {
		if loaded.isOpaque(p.PkgPath) {
			continue
		}
		for _, words := range directives(p) {
			local := members[linkerPath(p.Types)+"."+words[1]]
			switch {
			case words[0] == "//go:linkname" && len(words) == 3 && local != nil:
				symbol := sourceSymbol(words[2])
				renamed[symbol] = append(renamed[symbol], local)
				symbols = append(symbols, symbol)
			case words[0] == "//go:cgo_export_static":
				if function, ok := local.(*ssa.Function); ok {
					found.callbacks = append(found.callbacks, function)
				}
			}
		}
		if loaded.origin(p) != "standard" {
			found.scanAssembly(p, members)
		}
	}
	for _, symbol := range symbols {
		names := renamed[symbol]
		delete(renamed, symbol)
		if member := members[symbol]; member != nil && len(names) > 0 {
			names = append(names, member)
		}
		found.unite(names)
	}
	return found
}

// sourceSymbol undoes the linker's escapes, as in "gopkg.in/yaml%2ev3.parse".
func sourceSymbol(symbol string) string {
	if plain, err := url.PathUnescape(symbol); err == nil {
		return plain
	}
	return symbol
}

// unite records that all these names are one symbol.
func (l *linkage) unite(names []ssa.Value) {
	var definition *ssa.Function
	for _, name := range names {
		if function, ok := name.(*ssa.Function); ok && len(function.Blocks) > 0 {
			definition = function
		}
	}
	for _, name := range names {
		switch name := name.(type) {
		case *ssa.Global:
			if len(names) > 1 {
				l.exposed = append(l.exposed, name)
			}
		case *ssa.Function:
			if definition != nil && len(name.Blocks) == 0 {
				l.bodies[name] = definition
			}
		}
	}
}

func (l *linkage) scanAssembly(p *packages.Package, members map[string]ssa.Value) {
	for _, path := range p.OtherFiles {
		if !strings.HasSuffix(path, ".s") {
			continue
		}
		text, _ := os.ReadFile(path) // If it cannot be read, the reference build fails and says why.
		for _, match := range assemblyReference.FindAllStringSubmatch(string(text), -1) {
			owner := strings.NewReplacer("∕", "/", "·", ".").Replace(match[1])
			if owner == "" {
				owner = linkerPath(p.Types)
			}
			member := members[owner+"."+match[2]]
			if function, ok := member.(*ssa.Function); member != nil && (!ok || len(function.Blocks) > 0) {
				l.exposed = append(l.exposed, member)
			}
		}
	}
}

// directives returns the words of each //go: comment that has an argument.
func directives(p *packages.Package) [][]string {
	var found [][]string
	for _, file := range p.Syntax {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if !strings.HasPrefix(comment.Text, "//go:") {
					continue
				}
				if words := strings.Fields(comment.Text); len(words) > 1 {
					found = append(found, words)
				}
			}
		}
	}
	return found
}

// symbolTable maps linker names to functions, methods and variables.
func symbolTable(loaded *program, prog *ssa.Program) map[string]ssa.Value {
	members := map[string]ssa.Value{}
	for _, p := range loaded.packages {
		for _, member := range prog.Package(p.Types).Members {
			if global, ok := member.(*ssa.Global); ok {
				members[linkerPath(p.Types)+"."+global.Name()] = global
			}
		}
		for _, function := range declaredFunctions(prog.Package(p.Types)) {
			members[functionName(function)] = function
		}
	}
	return members
}
