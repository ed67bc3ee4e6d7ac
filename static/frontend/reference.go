package main

import (
	"bytes"
	"go/version"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// Of the linker's flags, these can decide whether a program links at all. The rest change nothing that is compared.
var externalLinkFlag = regexp.MustCompile(`(?:^|\s)--?(?:linkmode|extldflags)(?:=|\s+)(?:'[^']*'|"[^"]*"|\S+)|` +
	`'--?(?:linkmode|extldflags)=[^']*'|"--?(?:linkmode|extldflags)=[^"]*"`)

// compile builds the program with its symbols, for its fingerprint. DWARF would only slow the link.
func (loaded *program) compile(output string) error {
	b, main := loaded.build, loaded.roots[0].Package
	if output == "" || len(loaded.roots) > 1 || main.Name != "main" {
		return nil
	}
	command, target := []string{"build"}, main.PkgPath
	if b.tests {
		command, target = []string{"test", "-c", "-vet=off"}, strings.TrimSuffix(target, testSuffix)
	}
	if target == filesPackage {
		target = b.pattern
	}
	command = slices.Concat(command, []string{"-o", output}, b.flags)
	if profile := findProfile(b.settings["-pgo"], main); profile != "" {
		command = append(command, "-pgo="+profile)
	}
	link := "-ldflags=-w -s=false"
	// A binary that was built with -trimpath does not say whether it needed this.
	if version.Compare(b.goVersion, "go1.23") >= 0 {
		link += " -checklinkname=0"
	}
	_, err := b.run(append(command, link, target)...)
	// These come second, as they may ask for what only the binary's own build machine had, such as a static libc.
	if external := strings.Join(externalLinkFlag.FindAllString(b.settings["-ldflags"], -1), " "); err != nil && external != "" {
		if refusal := refuseUnsafe("-ldflags", external, os.Getenv("GOFLAGS")); refusal != nil {
			return refusal
		}
		_, err = b.run(append(command, link+" "+external, target)...)
	}
	if err != nil {
		return &failure{"the program does not build:\n" + err.Error(), compileRemedy}
	}
	// Otherwise the fingerprint would vouch for a model of other code.
	for _, u := range loaded.units {
		for name, text := range u.texts {
			if u.origin == standard {
				break
			}
			if now, _ := b.readFile(name); !bytes.Equal(now, text) {
				return &failure{name + " changed while chanwatch was reading the program", "run chanwatch again"}
			}
		}
	}
	return nil
}

// findProfile looks for the profile that guided the binary's build. That may have been in another checkout, and with
// -trimpath only the file's name is recorded.
func findProfile(recorded string, main *packages.Package) string {
	if recorded == "" {
		return ""
	}
	var candidates []string
	if filepath.IsAbs(recorded) {
		candidates = append(candidates, recorded)
	}
	candidates = append(candidates, filepath.Join(main.Dir, filepath.Base(recorded)))
	if main.Module != nil {
		for rest, more := filepath.Clean(recorded), true; more; _, rest, more = strings.Cut(rest, "/") {
			candidates = append(candidates, filepath.Join(main.Module.Dir, rest))
		}
	}
	for _, candidate := range candidates {
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() {
			return candidate
		}
	}
	return ""
}
