package gen

import (
	"embed"
	"math/rand"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

//go:embed parts
var files embed.FS

// A part is a piece of Go source. Each file under parts/ opens with what its parts must define.
type part struct {
	name  string
	marks []string // `go1.N` is the first Go release that builds it, and `many` says that it releases any number of waiters.
	code  string
}

func (p part) has(mark string) bool { return slices.Contains(p.marks, mark) }

// release returns the N of a mark such as go1.N, or zero.
func (p part) release(prefix string) int {
	for _, mark := range p.marks {
		if digits, found := strings.CutPrefix(mark, prefix+"1."); found {
			n, _ := strconv.Atoi(digits)
			return n
		}
	}
	return 0
}

// A catalogue holds the choices for each role in a scenario.
type catalogue struct{ waits, waiters, carriers, releases []part }

var everything = catalogue{load("waits"), load("waiters"), load("carriers"), load("releases")}

var partHeader = regexp.MustCompile(`(?m)^-- (\S+)(.*) --\n`)

func load(role string) []part {
	content, err := files.ReadFile("parts/" + role + ".txt")
	if err != nil {
		panic(err)
	}
	bodies := partHeader.Split(string(content), -1)[1:]
	var parts []part
	for i, header := range partHeader.FindAllStringSubmatch(string(content), -1) {
		parts = append(parts, part{header[1], strings.Fields(header[2]), bodies[i]})
	}
	return parts
}

// instance gives the part names of its own, so that it shares no type or function with another instance.
func (p part) instance(suffix, inner string) string {
	return strings.NewReplacer("$", "_"+suffix, "INNER", inner).Replace(p.code) + "\n"
}

func (c catalogue) each(change func([]part) []part) catalogue {
	return catalogue{change(c.waits), change(c.waiters), change(c.carriers), change(c.releases)}
}

func (c catalogue) availableIn(release int) catalogue {
	return c.each(func(parts []part) []part {
		return slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.release("go") > release })
	})
}

// sample keeps a random few. If every program had reflection, say, its unknowns could hide every false proof.
func (c catalogue) sample(random *rand.Rand) catalogue {
	return c.each(func(parts []part) []part { return someOf(parts, random) })
}

// someOf needs at least four parts.
func someOf(parts []part, random *rand.Rand) []part {
	parts = slices.Clone(parts)
	random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	return parts[:3+random.Intn(len(parts)/2)]
}
