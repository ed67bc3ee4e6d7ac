package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A binary or a trace may come from anywhere, and a compiler's flag can run a program or write a file.
var (
	harmlessCFlag = regexp.MustCompile(`^(-[DUILl].*|-O\w*|-g\w*|-w|-W[\w=+-]*|-m[\w=.+-]+|-std=[\w+]+|-pthread|-pipe|-static[\w+-]*|` +
		`-f(no-)?(PIC|pic|PIE|pie|common|exceptions|lto|omit-frame-pointer|plt|stack-[\w-]+|strict-aliasing|cf-protection(=\w+)?|` +
		`sanitize=[\w,]+|\w+-prefix-map=.*)|-Wl,(-O\d|-z,\w+|--as-needed|--sort-common|,)+|-Wp,-[DU][\w=]+|[^-@].*)$`)
	harmlessGoFlag = regexp.MustCompile(`^([\w./]+=)?(-[NlBCmSe](=\w+)?|-(dwarf\w*|smallframes|shared|dynlink|spectre|lang|wb|trimpath)(=.*)?|` +
		`-d=((checkptr|loopvar|softfloat|libfuzzer)(=\w+)?,?)+|-D=.*)$`)
	harmlessLinkFlag = regexp.MustCompile(`^--?(linkmode|extldflags)=?$|^--?linkmode=\w+$|^(--?extldflags=)?(` + harmlessCFlag.String()[1:] + `)`)
	// A compiler reads more flags from the file. Elsewhere an @ is harmless, as in the module cache's paths.
	namesResponseFile = regexp.MustCompile(`(^(-[DUILl])?|[=,])@`)
	harmlessFlags     = map[string]*regexp.Regexp{
		"CGO_CFLAGS": harmlessCFlag, "CGO_CPPFLAGS": harmlessCFlag, "CGO_CXXFLAGS": harmlessCFlag, "CGO_LDFLAGS": harmlessCFlag,
		"-gcflags": harmlessGoFlag, "-asmflags": harmlessGoFlag, "-ldflags": harmlessLinkFlag,
	}
)

// The go command drops quotes, so they must not hide a flag.
func flagsIn(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \t\r\n'\"", r) })
}

// refuseUnsafe accepts a recorded setting if each of its flags is known to be harmless, or is among the user's own.
func refuseUnsafe(name, value, own string) error {
	harmless := harmlessFlags[name]
	ownFlags := flagsIn(strings.ReplaceAll(own, name+"=", " "))
	for _, flag := range flagsIn(value) {
		if harmless != nil && (!harmless.MatchString(flag) || namesResponseFile.MatchString(flag)) && !slices.Contains(ownFlags, flag) {
			variable := name
			if strings.HasPrefix(name, "-") {
				variable = "GOFLAGS"
			}
			return &failure{fmt.Sprintf("the program was built with %s in %s, which chanwatch does not pass to a compiler unasked", flag, name),
				fmt.Sprintf("if you trust it, put it in %s yourself", variable)}
		}
	}
	return nil
}
