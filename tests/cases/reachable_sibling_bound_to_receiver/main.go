// Each printer has a spooler on its own tray. One spooler gives up at an empty page, so the next page for it is stuck.
// The other spooler runs the same method, and main has yet to plug in a third printer.
package main

import "time"

type printer struct{ tray chan string }

var printers = map[string]*printer{}

func plugIn(room string) *printer {
	p := &printer{make(chan string)}
	printers[room] = p
	go p.spool()
	return p
}

func (p *printer) spool() {
	for <-p.tray != "" {
	}
}

func (p *printer) print(page string) {
	p.tray <- page // want: partial-deadlock
}

func main() {
	hall, office := plugIn("hall"), plugIn("office")
	hall.print("")
	go hall.print("agenda")
	for range 8 {
		time.Sleep(500 * time.Millisecond)
		office.print("minutes")
	}
	plugIn("attic").print("test page")
}
