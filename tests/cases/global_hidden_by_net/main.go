// Main and a helper each wait for the other to speak first.
// Importing net links cgo, which switches Go's own detector off, so the process hangs for ever.
package main

import (
	"fmt"
	"net"
)

func main() {
	question, answer := make(chan string), make(chan string)
	go func() { answer <- net.JoinHostPort(<-question, "80") }()
	address := <-answer // want: global-deadlock
	question <- "localhost"
	fmt.Println(address)
}
