// Package harness keeps a service under load, and lets a driver control it through its standard streams.
package harness

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/trace"
	"sync/atomic"
	"time"
)

// Patience is the timeout for clients. It is long because a driver may keep the process stopped for a while.
const Patience = 5 * time.Minute

var served atomic.Int64

// Check ends the program on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Load starts callers that each repeat a request, with no wait in between, for the life of the process.
func Load(callers int, request func(caller int) error) {
	for caller := range callers {
		go func() {
			for {
				if err := request(caller); err != nil {
					// A server's own deadlines can pass while the process is stopped.
					log.Print(err)
					time.Sleep(100 * time.Millisecond)
					continue
				}
				served.Add(1)
			}
		}()
	}
}

// Obey follows commands, one a line, until standard input ends. It answers each with the number of requests served.
//
//	count    does nothing else
//	trace    starts runtime/trace, and discards its output
//	untrace  stops it
//	plant    sets off the service's deadlock
func Obey(plant func() error) {
	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		switch command := commands.Text(); command {
		case "count":
		case "trace":
			Check(trace.Start(io.Discard))
		case "untrace":
			trace.Stop()
		case "plant":
			Check(plant())
		default:
			log.Fatalf("unknown command %q", command)
		}
		fmt.Println(served.Load())
	}
}
