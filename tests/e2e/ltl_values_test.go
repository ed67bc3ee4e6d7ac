package e2e

import (
	"fmt"
	"math/rand"
	"path/filepath"
	"strings"
	"testing"
)

const (
	valueBatches    = 10
	programsInBatch = 50
)

var integerTypes = []string{"int8", "int16", "int32", "int64", "int", "uint8", "uint16", "uint32", "uint64", "uint"}

const valuesPrelude = `package main

import (
	"fmt"
	"sync"
	"sync/atomic"
)

type integer interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~int | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uint
}

type inner struct {
	n    int16
	pair [2]uint8
}

type data struct {
	vint8 int8; vint16 int16; vint32 int32; vint64 int64; vint int
	vuint8 uint8; vuint16 uint16; vuint32 uint32; vuint64 uint64; vuint uint
	flag  bool
	row   [3]int32
	part  inner
	list  []int64
}

type scaler interface{ scale(int64) int64 }
type link struct {
	value int32
	next  *link
}

func (i inner) scale(by int64) int64 { return int64(i.n)*by + int64(i.pair[1]) }
func (l *link) scale(by int64) int64 {
	if l == nil {
		return by
	}
	return int64(l.value) - l.next.scale(by)
}
func (i *inner) turn(by uint8) { i.pair[0], i.pair[1] = i.pair[1]+by, i.pair[0] }

func power[T integer](base T, n uint8) T {
	if n == 0 {
		return 1
	}
	return base * power(base, n-1)
}

func divide[T integer](a, b T) (quotient, rest T) {
	defer func() {
		if recover() != nil {
			quotient, rest = a, 7
		}
	}()
	return a / b, a % b
}

func swap[T any](a, b *T) { *a, *b = *b, *a }

var _, _ = sync.Mutex{}, atomic.Int32{}

// It prints an atom that is true of these values alone.
func show(name string, d *data) {
	fmt.Printf("len(%s.list)==%d", name, len(d.list))
	for i, v := range d.list {
		fmt.Printf("&&%s.list[%d]==%d", name, i, v)
	}
	fields := []string{"vint8", "vint16", "vint32", "vint64", "vint", "vuint8", "vuint16", "vuint32", "vuint64", "vuint",
		"flag", "row[0]", "row[1]", "row[2]", "part.n", "part.pair[0]", "part.pair[1]"}
	for i, v := range []any{d.vint8, d.vint16, d.vint32, d.vint64, d.vint, d.vuint8, d.vuint16, d.vuint32, d.vuint64, d.vuint,
		d.flag, d.row[0], d.row[1], d.row[2], d.part.n, d.part.pair[0], d.part.pair[1]} {
		fmt.Printf("&&%s.%s==%v", name, fields[i], v)
	}
	fmt.Println()
}
`

// In these, $T is one integer type, $V a variable and $E an expression of it, $I any index, $C a condition, $D one of the
// program's structs and $S more statements. None depends on an order or a capacity that Go leaves open.
var valueStatements = []string{
	"$V = $E", "$V = $E", "$V += $E", "$V -= $E", "$V *= $E", "$V ^= $E", "$V++", "$V--", "$V <<= $I % 9",
	"$V, $V = $E, $E", "$V, $V = divide($E, $E&3)", "swap(&$V, &$V)", "$D.flag = $C",
	"$D.row[$I%3] = int32($E)", "$D.row = $D.row", "$D.part = $D.part", "$D.part.turn(uint8($E))",
	"$D.part = inner{int16($E), [2]uint8{1: uint8($E)}}", "for i, v := range $D.row { $D.row[2-i] += v }",
	"if $C {\n$S} else {\n$S}", "if $C {\n$S}",
	"for i := range $I % 4 {\n$V += $T(i)\nif $C { continue }\n$S\nif $C { break }\n}",
	"switch $I % 4 {\ncase 0:\n$S\nfallthrough\ncase 1, 2:\n$S\ndefault:\n$S}",
	"if len($D.list) < 99 && len(kept.list) < 6 { kept.list = append(kept.list, int64($E), int64($E)) }",
	"if n := uint(len(kept.list)); n > 0 { kept.list[$I%n] -= int64($E); kept.list = kept.list[$I%2:] }",
	"if len(kept.list) > 1 { $D.vint = copy(kept.list[1:], kept.list) }",
	"{ s := heap.row[$I%2:2]; s = append(s, int32($E)); s = append(s, 1); s[0]++; $D.vint += len(s) }",
	"{ s := make([]$T, 2, 4); t := append(s[:1:2], $E); $V = s[1] + t[0] + $T(cap(t)); clear(t); $V += s[1] }",
	"{ p := &$V; q := &p; **q += $E; $D.flag = p == &$V }",
	"{ var fs []func() $T; for i := $T(0); i < 3; i++ { fs = append(fs, func() $T { i += 2; return i }) }; fs[0](); t := fs[0]() * fs[2](); $V += t }",
	"func() {\ndefer func(v $T) { $V -= v }($E)\ndefer func() { $V *= 3 }()\n$S}()",
	"func() { defer func() { if recover() != nil { kept.vint++ } }(); kept.row[$I%5]++; kept.vint8 = -kept.vint8 }()",
	"{ var s scaler = $D.part; if $C { s = &link{int32($E), &link{value: 3}} }; $D.vint64 = s.scale(int64($E)) }",
	"switch v := []any{$E, $D.part, $D.flag, nil}[$I%4].(type) {\ncase $T:\n$V += v\ncase scaler:\nkept.vint64 += v.scale(2)\ncase nil:\n$S}",
	"{ c := make(chan $T, $I%3); go func(v $T) { defer close(c); c <- v; c <- v * v }($E); for v := range c { $V += v } }",
	"{ c := make(chan inner, 1); for range 3 { select { case c <- $D.part: kept.part.n++; case v := <-c: $D.part = v } } }",
	"{ var wg sync.WaitGroup; var mu sync.Mutex; t := $E; for i := range $T(2) { wg.Add(1); go func() { defer wg.Done(); mu.Lock(); t += i + 100; mu.Unlock() }() }; wg.Wait(); $V = t }",
	"{ var n atomic.Uint32; n.Store(uint32($E)); n.Add(uint32($E)); n.CompareAndSwap(n.Load()&^1, 5); $D.vuint32 = n.Swap(0); atomic.AddInt32(&heap.row[0], int32($E)) }",
	"{ s := \"héllo\"[$I%3:] + \"!\"; $D.vuint8 += s[$I%4]; $D.flag = s < \"i\" }",
}

var valueExpressions = []string{
	"($E + $E)", "($E - $E)", "($E * $E)", "($E & $E)", "($E | $E)", "($E ^ $E)", "($E &^ $E)", "($E / ($E | 1))",
	"($E % ($E | 1))", "($E << ($I % 70))", "($E >> ($I % 70))", "(-$E)", "(^$E)", "($E * 101)", "($E - 127)",
	"min($E, $E)", "max($E, $E, 9)", "power($E, uint8($I%5))", "$T($A)", "$T($A)", "$T($D.row[$I%3])", "$T($D.part.n)",
}

var valueConditions = []string{
	"$E < $E", "$E <= $E", "$E > $E", "$E >= $E", "$E&1 == $E&1", "$E != $E", "($C && $C)", "($C || !($C))", "$D.flag",
	"$D.part == $D.part", "$D.row != $D.row", "any($E&1) == any($A&1)",
}

type valueGenerator struct {
	*rand.Rand
	global string
}

func (g valueGenerator) pick(among []string) string { return among[g.Intn(len(among))] }

func (g valueGenerator) expand(template, kind string, depth int) string {
	var text strings.Builder
	for {
		before, after, found := strings.Cut(template, "$")
		text.WriteString(before)
		if !found {
			return text.String()
		}
		text.WriteString(g.fill(after[0], kind, depth))
		template = after[1:]
	}
}

func (g valueGenerator) fill(hole byte, kind string, depth int) string {
	other := g.pick(integerTypes)
	switch {
	case hole == 'T':
		return kind
	case hole == 'D':
		return g.pick([]string{"kept", "heap", g.global})
	case hole == 'A':
		return g.fill('E', other, depth)
	case hole == 'I':
		return "uint(" + g.fill('E', other, min(depth, 1)) + ")"
	case hole == 'V' || hole == 'E' && depth <= 0:
		return g.fill('D', kind, 0) + ".v" + kind
	case hole == 'E':
		return g.expand(g.pick(valueExpressions), kind, depth-1-g.Intn(2))
	case hole == 'C':
		return g.expand(g.pick(valueConditions), other, depth-1)
	case depth <= 0:
		return g.expand("$V += $E\n", other, 1)
	}
	return g.expand(g.pick(valueStatements), other, depth-1) + "\n"
}

// valueProgram works on a local, an object and a package variable, and leaves the sum of all three in the last.
func valueProgram(seed int) string {
	g := valueGenerator{rand.New(rand.NewSource(int64(seed))), fmt.Sprint("r", seed)}
	var text strings.Builder
	fmt.Fprintf(&text, "var %s data\nfunc program%d() {\nvar kept data\nheap := new(data)\n", g.global, seed)
	for _, kind := range integerTypes {
		for _, owner := range []string{"kept", "heap", g.global} {
			edges := []uint64{0, 1, ^uint64(0), 1 << 7, 1 << 15, 1 << 31, 1 << 63, 1<<63 - 1, g.Uint64(), g.Uint64(), g.Uint64()}
			fmt.Fprintf(&text, "%s.v%s = %s(same(%d))\n", owner, kind, kind, edges[g.Intn(len(edges))])
		}
	}
	for range 14 {
		text.WriteString(g.fill('S', "", 3))
	}
	for _, field := range append([]string{"row[0]", "row[1]", "row[2]", "part.n", "part.pair[0]", "part.pair[1]"},
		strings.Fields("v"+strings.Join(integerTypes, " v"))...) {
		fmt.Fprintf(&text, "%s.%s += kept.%[2]s*3 + heap.%[2]s*5\n", g.global, field)
	}
	fmt.Fprintf(&text, "%s.list, %[1]s.flag = kept.list, %[1]s.flag != kept.flag != heap.flag\n}\n", g.global)
	return text.String()
}

func TestModelComputesWhatGoDoes(t *testing.T) {
	t.Parallel()
	for batch := range valueBatches {
		t.Run(fmt.Sprint(batch), func(t *testing.T) {
			t.Parallel()
			source, calls := valuesPrelude+"func same(n uint64) uint64 { return n }\n", ""
			for seed := batch * programsInBatch; seed < (batch+1)*programsInBatch; seed++ {
				source += valueProgram(seed)
				calls += fmt.Sprintf("program%d()\nshow(\"r%[1]d\", &r%[1]d)\n", seed)
			}
			p := newProgram(t, "values", source+"func main() {\n"+calls+"}\n")
			binary := filepath.Join(t.TempDir(), "values")
			succeed(t, "go", "-C", p.dir, "build", "-buildvcs=false", "-gcflags=-N -l", "-o", binary)
			atoms := strings.Fields(succeed(t, binary).stdout())
			if len(atoms) != programsInBatch {
				t.Fatalf("the program printed %d results", len(atoms))
			}
			c := checkInput(t, p.dir, "--ltl", `F G ("`+strings.Join(atoms, `" & "`)+`")`)
			if c.verdict.Properties["ltl"] != "holds" || c.verdict.Notes["ltl"] != "" {
				t.Errorf("want holds with no note: %s %s", c.verdict.Properties["ltl"], c.verdict.Notes["ltl"])
			}
			// The comparison must be able to fail.
			if batch == 0 {
				wrong := strings.Replace(atoms[7], "vint8==", "vint8!=", 1)
				start(t, chanwatch, "check", p.dir, "--ltl", `F G "`+wrong+`"`).wantExit(statusFindings)
			}
		})
	}
}
