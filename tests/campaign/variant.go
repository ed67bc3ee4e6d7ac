package main

// A variant is a way to build and run a seed's program.
type variant struct {
	name       string
	buildFlags []string
	env        []string
}

var builds = []variant{
	{name: "plain"},
	{name: "race", buildFlags: []string{"-race"}},
	{name: "no-opt", buildFlags: []string{"-gcflags=all=-N -l"}},
	{name: "stripped-pie", buildFlags: []string{"-buildmode=pie", "-ldflags=-s -w"}},
}

// variantOf cycles, so that any twelve seeds in a row cover every build with both kinds of timer channel.
func variantOf(seed int64, release int) variant {
	v := builds[seed%int64(len(builds))]
	// The race detector's own status is chanwatch's status for findings.
	v.env = []string{"GORACE=exitcode=1 atexit_sleep_ms=0"}
	if release >= 23 && release <= 26 && seed%3 == 0 {
		v.name += "+asynctimerchan"
		v.env = append(v.env, "GODEBUG=asynctimerchan=1")
	}
	return v
}
