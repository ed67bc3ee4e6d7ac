package e2e

import (
	"fmt"
	"math/rand"
	"regexp"
	"strings"
	"testing"
)

// A bodyWriter makes up the body of a function, in what Go and the notation of futures have in common.
type bodyWriter struct {
	*rand.Rand
	names []string
}

func (w *bodyWriter) pick(choices ...string) string { return choices[w.Intn(len(choices))] }

func (w *bodyWriter) number(depth int) string {
	switch choice := w.Intn(3 + 3*depth); {
	case choice == 0:
		return fmt.Sprint(1 + w.Intn(4))
	case choice < 3:
		return w.pick(w.names...)
	case choice == 3:
		return fmt.Sprintf("(%s %s %d)", w.number(depth-1), w.pick("*", "/", "%"), 2+w.Intn(2))
	}
	return fmt.Sprintf("(%s %s %s)", w.number(depth-1), w.pick("+", "-"), w.number(depth-1))
}

func (w *bodyWriter) condition() string {
	text := fmt.Sprintf("%s %s %s", w.pick(w.names...), w.pick("<", "<=", "==", "!=", ">", ">="), w.number(1))
	if w.Intn(4) == 0 {
		return text + w.pick(" && ", " || ") + w.condition()
	}
	return text
}

func (w *bodyWriter) block(depth int, inLoop bool) (text string) {
	for range 1 + w.Intn(3) {
		switch choice := w.Intn(4 + 2*min(depth, 1)); choice {
		case 0:
			text += fmt.Sprintf("%s = <-in\n", w.pick("a", "b"))
		case 1:
			text += fmt.Sprintf("%s %s %s\n", w.pick("a", "b"), w.pick("=", "+=", "-="), w.number(1))
		case 2, 3:
			text += fmt.Sprintf("out <- %s\n", w.number(1))
		case 4:
			leave := ""
			if inLoop {
				leave = w.pick("", "break\n", "continue\n", "return\n")
			}
			text += fmt.Sprintf("if %s {\n%s%s} else {\n%s}\n", w.condition(), w.block(depth-1, inLoop), leave, w.block(0, inLoop))
		default:
			counter := fmt.Sprint("i", depth)
			w.names = append(w.names, counter)
			text += fmt.Sprintf("for %s := 0; %[1]s < n; %[1]s++ {\nout <- %[1]s\n%s}\n", counter, w.block(depth-1, true))
			w.names = w.names[:len(w.names)-1]
		}
	}
	return text
}

// mutated changes one token, though not in the header of a loop, which must end.
func (w *bodyWriter) mutated(body string) string {
	swaps := map[string]string{" + ": " - ", " - ": " + ", " < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > ",
		" == ": " != ", " != ": " == ", " && ": " || ", " || ": " && ", " += ": " = ", " -= ": " += ", " a": " b", " b": " a",
		"break": "continue", "continue": "break", "return": "break", " 1": " 2", " 2": " 3", " 3": " 4", " 4": " 1"}
	var places [][]int
	for _, place := range regexp.MustCompile(`for .*|break|continue|return| [-+<>=!&|]+ | [ab1-4]\b`).FindAllStringIndex(body, -1) {
		if swaps[body[place[0]:place[1]]] != "" {
			places = append(places, place)
		}
	}
	place := places[w.Intn(len(places))]
	return body[:place[0]] + swaps[body[place[0]:place[1]]] + body[place[1]:]
}

// It prints what each function sends for n = 3 and the messages 5, -2, 5, -2..., and whether its mutant ever differs.
const futuresOracle = `
func observe(f func(int, chan int, chan int), n, first, second int) (sent []int, received int) {
	in, out := make(chan int, 400), make(chan int, 4000)
	for range 200 {
		in <- first
		in <- second
	}
	f(n, in, out)
	for close(out); len(out) > 0; {
		sent = append(sent, <-out)
	}
	return sent, 400 - len(in)
}

func compare(original, mutant func(int, chan int, chan int)) {
	differs := false
	for i := range 5 * 7 * 7 {
		n, first, second := i/49, i/7%7-3, i%7-3
		differs = differs || fmt.Sprint(observe(original, n, first, second)) != fmt.Sprint(observe(mutant, n, first, second))
	}
	sent, _ := observe(original, 3, 5, -2)
	fmt.Println(differs, strings.Trim(strings.Join(strings.Fields(fmt.Sprint(sent)), ","), "[]"))
}
`

// Each future is run beside the values that the compiled function sent.
const futuresHarness = `
future expect(out chan int, wanted int) { v := <-out; assert v == wanted }
future feed(in chan int) {
	for v := 5; ; v = 3 - v { in <- v }
}
`

// Seeded functions are held against futures with the same text, as are mutants of them. The compiled Go code says which
// mutants differ, and what the composition must compute.
func TestFuturesAgreeWithCompiledGo(t *testing.T) {
	t.Parallel()
	count := int(numberFromEnvironment(t, "CHANWATCH_RANDOM_FUTURES", "30"))
	code, futures, calls := "package main\n\nimport (\n\"fmt\"\n\"strings\"\n)\n"+futuresOracle, futuresHarness, ""
	for seed := range count {
		w := &bodyWriter{rand.New(rand.NewSource(int64(seed))), []string{"a", "b", "n"}}
		body := w.block(2, false) + w.block(1, false) + "out <- a + b\n"
		const function = "%s%d(n int, in, out chan int) {\na, b := 0, 1\n_, _ = a, b\n%s}\n"
		futures += fmt.Sprintf("future "+function, "f", seed, body)
		code += fmt.Sprintf("\n//chanwatch:future f%d\nfunc "+function, seed, "original", seed, body)
		code += fmt.Sprintf("\n//chanwatch:future f%d\nfunc "+function, seed, "mutant", seed, w.mutated(body))
		calls += fmt.Sprintf("compare(original%d, mutant%[1]d)\n", seed)
	}
	p := newProgram(t, "random", code+"\nfunc main() {\n"+calls+"}\n")
	observed := strings.Split(succeed(t, p.binary(t)).stdout(), "\n")

	ways := ""
	for seed := range count {
		_, sent, _ := strings.Cut(observed[seed], " ")
		expected := ""
		for _, value := range strings.FieldsFunc(sent, func(r rune) bool { return r == ',' }) {
			expected += fmt.Sprintf("expect(out, %s); ", value)
		}
		ways += fmt.Sprintf("{ go f%d(3, in, out); %s} or ", seed, expected)
	}
	futures += "future main() {\nin, out := make(chan int), make(chan int)\n" +
		"go feed(in)\neither " + ways + "{}\n}\n"
	c := checkInput(t, p.dir, "--future", writeFile(t, p.dir+"/random.future", futures), "--property", "channel-safety")
	if note := c.verdict.Notes["assertions"]; !strings.HasPrefix(note, "it holds of the futures") {
		t.Errorf("the futures do not send what the code does: %s, %s", c.verdict.Properties["assertions"], note)
	}
	c.wantVerdicts(t, "unknown", "global-deadlock-freedom") // It would fail if a future sent too little.

	verdicts := map[string]string{}
	for _, found := range c.findings {
		verdicts[found.Site.Function] = "fails"
	}
	for _, match := range regexp.MustCompile(`(?m)^unknown: (\S+)`).FindAllStringSubmatch(c.text, -1) {
		verdicts[match[1]] = "unknown"
	}
	proved, differing, caught := 0, 0, 0
	for seed := range count {
		original, mutant := verdicts[fmt.Sprint("main.original", seed)], verdicts[fmt.Sprint("main.mutant", seed)]
		differs := strings.HasPrefix(observed[seed], "true")
		if original == "fails" || differs && mutant == "" {
			t.Errorf("seed %d: the original %q, and the mutant %q although it differs: %t", seed, original, mutant, differs)
		}
		if original == "" {
			proved++
		}
		if differs {
			differing++
		}
		if differs && mutant == "fails" {
			caught++
		}
	}
	t.Logf("%d of %d are proved, and %d of the %d mutants that differ have a departure", proved, count, caught, differing)
	if 10*proved < 9*count || 10*caught < 9*differing || 2*differing < count {
		t.Error("too little was decided")
	}
}
