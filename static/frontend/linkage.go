package main

import (
	"cmp"
	"go/ast"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

var assemblyReference = regexp.MustCompile(`([\w∕.·]*)·(\w+)(?:<\w+>)?(?:\+\d+)?\(SB\)`)

// addLinkage adds the references that the linker resolves and Go's types do not show.
func (e *exporter) addLinkage() {
	for _, file := range e.unit.Syntax {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if strings.HasPrefix(comment.Text, "//go:") {
					e.addDirective(strings.Fields(comment.Text))
				}
			}
		}
	}
	if e.loaded.data && e.unit.imports["embed"] != nil {
		for _, file := range e.unit.Syntax {
			e.addEmbedded(file)
		}
	}
	for _, path := range e.unit.assemblyFiles() {
		for _, match := range assemblyReference.FindAllStringSubmatch(string(e.unit.texts[path]), -1) {
			owner := strings.NewReplacer("∕", "/", "·", ".").Replace(match[1])
			e.assembly = append(e.assembly, cmp.Or(owner, linkerPath(e.own.Pkg))+"."+match[2])
		}
	}
}

func (e *exporter) addDirective(words []string) {
	if len(words) < 2 {
		return
	}
	local := linkname{function: none, global: none}
	if global := e.own.Var(words[1]); global != nil {
		local.global = e.globalID(global)
	} else if function := e.own.Func(words[1]); function != nil && function.TypeParams().Len() == 0 {
		local.function = e.functionID(function)
	} else {
		return
	}
	if words[0] == "//go:cgo_export_static" && local.function != none {
		e.callbacks = append(e.callbacks, local.function)
	}
	if words[0] == "//go:linkname" && local.global != none && e.loaded.data {
		e.setElsewhere = append(e.setElsewhere, local.global)
	}
	if words[0] == "//go:linkname" && len(words) == 3 {
		plain, _ := url.PathUnescape(words[2]) // The linker has escapes, as in "gopkg.in/yaml%2ev3.parse".
		local.symbol = cmp.Or(plain, words[2])
		e.linknames = append(e.linknames, local)
	}
}

// addEmbedded adds the variables that go:embed fills. Blank lines may come between the directive and its variable.
func (e *exporter) addEmbedded(file *ast.File) {
	embeds := func(comment *ast.Comment) bool { return strings.HasPrefix(comment.Text, "//go:embed") }
	since := file.Package
	for node := range ast.Preorder(file) {
		spec, isSpec := node.(*ast.ValueSpec)
		if !isSpec {
			continue
		}
		precedes := func(group *ast.CommentGroup) bool {
			return since < group.Pos() && group.Pos() < spec.Pos() && slices.ContainsFunc(group.List, embeds)
		}
		if global, ok := e.own.Members[spec.Names[0].Name].(*ssa.Global); ok && slices.ContainsFunc(file.Comments, precedes) {
			e.setElsewhere = append(e.setElsewhere, e.globalID(global))
		}
		since = spec.Pos()
	}
}
