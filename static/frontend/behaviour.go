package main

import (
	"cmp"
	"go/version"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// An oldBehaviour is what Go did before some release, and still does where go.mod or a //go:debug line asks for it.
type oldBehaviour struct{ staleTicks, nilPanics bool }

// oldBehaviourOf says what any of the packages may get. A library gets what its module's own programs and tests do.
func oldBehaviourOf(b *build, roots []*packages.Package, pattern string) (oldBehaviour, error) {
	oldest := b.goVersion
	for _, p := range roots {
		// The go command lists a program's own settings, which may also override go.mod.
		if p.Module != nil && p.Name != "main" {
			if declared := "go" + cmp.Or(p.Module.GoVersion, "1.16"); version.Compare(declared, oldest) < 0 {
				oldest = declared
			}
		}
	}
	listed, err := b.run(slices.Concat([]string{"list", "-e", "-find", "-f={{.DefaultGODEBUG}}"}, b.flags,
		[]string{"--", pattern}, b.others)...)
	if err != nil {
		return oldBehaviour{}, loadFailure(b, err)
	}
	settings := strings.Fields(strings.ReplaceAll(listed, ",", " "))
	applies := func(name, until string) bool {
		return version.Compare(oldest, until) < 0 || slices.Contains(settings, name+"=1") || slices.Contains(settings, name+"=2")
	}
	return oldBehaviour{staleTicks: applies("asynctimerchan", "go1.23"), nilPanics: applies("panicnil", "go1.21")}, nil
}
