// Memory says that a ticket is void and that its bell is another one, so its holder seems to wait in vain.
// Nothing is stuck: the clerk read both before they changed, and at 3 s acts on what it read.
package main

import (
	"fmt"
	"time"
)

type ticket struct {
	valid bool
	bell  chan struct{}
}

var next *ticket

//go:noinline
func call(t *ticket) {
	valid, bell := t.valid, t.bell
	t.valid, t.bell = false, make(chan struct{})
	time.Sleep(3 * time.Second)
	if valid {
		close(bell)
	}
}

func main() {
	next = &ticket{true, make(chan struct{})}
	go func(bell chan struct{}) {
		<-bell
		fmt.Println("released: customer")
	}(next.bell)
	go call(next)
	time.Sleep(4 * time.Second)
}
