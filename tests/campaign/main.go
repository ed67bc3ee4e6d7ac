// Campaign looks for wrong answers: false findings of the monitor, and a `holds` that a real run contradicts.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
)

const usage = `usage: campaign COMMAND [FLAGS]

  programs   monitor generated programs, with and without a model
  stdlib     monitor the standard library's tests, with and without a model
  suites     likewise, the tests of ten other modules
  verdicts   run generated programs, and compare what they do with what check and check --ltl say
  holders    scan generated programs whose locks have known holders
  modules    run check and infer over the standard library and ten large modules
  generate   write one seed's program

Exit status: 0 passed, 1 failed, 2 could not do the job. "campaign COMMAND -h" lists the flags.
`

// errFailed means that the campaign ran and has already said what went wrong.
var errFailed = errors.New("the campaign failed")

func main() { os.Exit(campaign(os.Args[1:], os.Stdout)) }

func campaign(args []string, out io.Writer) (status int) {
	commands := map[string]func(*flag.FlagSet, []string, io.Writer) error{
		"programs": programsCommand, "stdlib": stdlibCommand, "suites": suitesCommand, "generate": generateCommand,
		"verdicts": verdictsCommand, "modules": modulesCommand, "holders": holdersCommand,
	}
	if len(args) == 0 || commands[args[0]] == nil {
		fmt.Fprint(out, usage)
		return 2
	}
	err := commands[args[0]](flag.NewFlagSet("campaign "+args[0], flag.ExitOnError), args[1:], out)
	if err == nil {
		return 0
	}
	fmt.Fprintln(out, "campaign:", err)
	if errors.Is(err, errFailed) {
		return 1
	}
	return 2
}
