package gen

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"strconv"
	"testing"
)

func TestEverySubjectIsValidGo(t *testing.T) {
	files := token.NewFileSet()
	packages := importer.ForCompiler(files, "gc", nil)
	for seed := range 20 * SubjectCycle() {
		s := SubjectOf(seed, 24)
		text, err := s.text()
		if err != nil {
			t.Fatal(err)
		}
		source, err := withImports(text)
		if err != nil {
			t.Fatalf("seed %d, %s: %v\n%s", seed, s.Name, err, text)
		}
		file, err := parser.ParseFile(files, "main.go", source, 0)
		if err == nil {
			config := types.Config{Importer: packages, GoVersion: "go1." + strconv.Itoa(s.Release)}
			_, err = config.Check("main", files, []*ast.File{file}, nil)
		}
		if err != nil {
			t.Fatalf("seed %d, %s: %v\n%s", seed, s.Name, err, source)
		}
	}
}
