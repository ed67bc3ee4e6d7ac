package e2e

import (
	"fmt"
	"math/rand"
	"regexp"
	"strings"
	"testing"
)

// randomFanOut is a function with a count, many of whose variants go wrong only past the first few values.
func randomFanOut(random *rand.Rand, name string) string {
	pick := func(options ...string) string { return options[random.Intn(len(options))] }
	number := func() string { return pick("n", "n", "n", "n", "n+1", "2*n", "min(n, 5)", "max(n, 4)") }
	loop := func() string {
		return fmt.Sprintf(pick("for range %s", "for i := 0; i < %s; i++", "for i := %s; i > 0; i--", "for i := 1; i <= %s; i++"), number())
	}
	return fmt.Sprintf(`
func %s(items []int) {
	n, c := len(items), make(chan int, %s)
	var g sync.WaitGroup
	%s { g.Add(1); go func() { %s }() }
	%s
}
`, name, pick("0", "4", "5", "len(items)", "len(items)/2+2"), loop(),
		pick("c <- 1; g.Done()", "g.Done(); c <- 1", "select { case c <- 1: default: }; g.Done()"),
		pick("g.Wait()", loop()+" { <-c }; g.Wait()", "g.Wait(); "+loop()+" { <-c }", "g.Wait(); close(c); for range c {}",
			"go func() { g.Wait(); close(c) }(); for range c {}"))
}

// The proof for every count against plain searches of larger counts than check tries first.
func TestCheckHoldsOnlyWhatLargerCountsBearOut(t *testing.T) {
	t.Parallel()
	random, source := rand.New(rand.NewSource(1)), "package counts\n\nimport \"sync\"\n"
	for index := range 80 {
		source += randomFanOut(random, fmt.Sprint("F", index))
	}
	dir := newProgram(t, "counts", source).dir
	proved := regexp.MustCompile(`scope \S+: holds`).FindAllString(checkInput(t, dir, "-v").stderr(), -1)
	searched := checkInput(t, dir, "-v", "--param", "4..7").stderr()
	for _, line := range proved {
		if !strings.Contains(searched, line) {
			t.Errorf("only by proof: %s", line)
		}
	}
	if len(proved) < 15 {
		t.Errorf("only %d of the functions hold", len(proved))
	}
}
