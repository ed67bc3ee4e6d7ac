package main

import (
	"errors"
	"flag"
	"io"

	"chanwatch/tests/campaign/gen"
)

func generateCommand(flags *flag.FlagSet, args []string, _ io.Writer) error {
	var options gen.Options
	flags.Int64Var(&options.Seed, "seed", 1, "the seed")
	flags.IntVar(&options.Release, "release", gen.OldestRelease, "write for Go 1.`N`")
	flags.BoolVar(&options.Plant, "plant", false, "add one real leak")
	flags.BoolVar(&options.Instances, "instances", false, "write the seed's program of instances, routes and guards")
	flags.Parse(args)
	if flags.NArg() != 1 {
		return errors.New("usage: campaign generate [FLAGS] DIR")
	}
	return gen.Write(flags.Arg(0), options)
}
