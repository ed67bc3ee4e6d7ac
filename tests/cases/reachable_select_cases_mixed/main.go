// A probe waits to report, to be told to quit, or to be poked on a channel that is nil. Main uses its two real channels,
// but each in the probe's own direction. It pokes only a second probe, which has such a channel.
package main

import "time"

type probe struct{ reports, quit, poke chan int }

var probes []*probe

func install(poke chan int) *probe {
	p := &probe{make(chan int), make(chan int), poke}
	probes = append(probes, p)
	return p
}

func (p *probe) report() {
	select { // want: partial-deadlock
	case p.reports <- 1:
	case <-p.quit:
	case <-p.poke:
	}
}

func main() {
	deaf, alert := install(nil), install(make(chan int))
	go deaf.report()
	for range 8 {
		go alert.report()
		select {
		case deaf.reports <- 0:
		case <-deaf.quit:
		case <-time.After(500 * time.Millisecond):
		}
		alert.poke <- 1
	}
}
