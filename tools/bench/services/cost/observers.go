package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"chanwatch/tools/bench/services/internal/rig"
)

// An observer starts to watch a running service. It returns its own process, if it has one, and the way to finish.
type observer func(*rig.Service) (process *rig.Process, finish func())

func unobserved(*rig.Service) (*rig.Process, func()) { return nil, func() {} }

func runtimeTrace(service *rig.Service) (*rig.Process, func()) {
	service.Ask("trace")
	return nil, func() { service.Ask("untrace") }
}

func (r *result) chanwatch(options ...string) observer {
	return func(service *rig.Service) (*rig.Process, func()) {
		monitor := service.Attach(options...)
		time.Sleep(*startUp)
		return monitor.Process, func() {
			r.note(monitor.Detach(), monitor.Findings())
			if len(options) == 0 {
				r.attachTimes = append(r.attachTimes, monitor.AttachTime)
			}
		}
	}
}

var (
	runtimeEntries = []string{"chansend", "chanrecv", "selectgo", "closechan", "makechan", "newproc1", "gdestroy"}
	someHits       = regexp.MustCompile(`@hits: [1-9]`)
)

// bpftrace only counts, in the kernel. That is the least that it could do, and so the hardest to beat.
func bpftrace(service *rig.Service) (*rig.Process, func()) {
	var probes []string
	for _, entry := range runtimeEntries {
		probes = append(probes, fmt.Sprintf(`uprobe:%s:"runtime.%s"`, service.Binary, entry))
	}
	script := fmt.Sprintf(`%s /pid == %d/ { @hits = count(); if (!@told) { @told = 1; printf("first hit\n"); } }`,
		strings.Join(probes, ", "), service.Pid())
	process := rig.Start(exec.Command("bpftrace", "-B", "none", "-p", strconv.Itoa(service.Pid()), "-e", script))
	// Its own "Attaching" comes too soon, but it relays no output until every probe is set.
	process.Await("first hit\n")
	return process, func() {
		process.End(syscall.SIGINT)
		if !someHits.MatchString(process.Output()) {
			process.Fail("counted no hits")
		}
	}
}
