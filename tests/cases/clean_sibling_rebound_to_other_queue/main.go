// Each printer has a spooler on its own tray, and one spooler gives up at an empty page.
// Nothing is stuck: at 3 s main moves the abandoned tray into the printer that still works.
package main

import (
	"fmt"
	"sync"
	"time"
)

type printer struct {
	mu   sync.Mutex
	tray chan string
}

func plugIn() *printer {
	p := &printer{tray: make(chan string)}
	go p.spool()
	return p
}

func (p *printer) fitted() chan string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tray
}

func (p *printer) fit(tray chan string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tray = tray
}

func (p *printer) spool() {
	for {
		select {
		case page := <-p.fitted():
			if page == "" {
				return
			}
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func main() {
	hall, office := plugIn(), plugIn()
	hall.fitted() <- ""
	go func() {
		hall.fitted() <- "agenda"
		fmt.Println("released: author")
	}()
	time.Sleep(3 * time.Second)
	office.fit(hall.fitted())
	time.Sleep(time.Second)
}
