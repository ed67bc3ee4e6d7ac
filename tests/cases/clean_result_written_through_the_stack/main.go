// The channel that a courier will close is a nil field of a struct on its stack, and the stack moves meanwhile.
// Nothing is stuck: at 3 s a deep callee fills the field through a pointer, and a deferred call makes it the result.
package main

import (
	"fmt"
	"time"
)

type parcel struct{ from, to chan struct{} }

//go:noinline
func address(p *parcel, depth int) {
	if depth > 0 {
		address(p, depth-1)
		return
	}
	time.Sleep(3 * time.Second)
	p.to = p.from
}

//go:noinline
func route(from chan struct{}) (to chan struct{}) {
	p := parcel{from: from}
	defer func() { to = p.to }()
	address(&p, 500)
	return nil
}

func courier(bell chan struct{}) {
	if to := route(bell); to != nil {
		close(to)
	}
}

func main() {
	bell := make(chan struct{})
	go courier(bell)
	go func() {
		<-bell
		fmt.Println("released: addressee")
	}()
	time.Sleep(4 * time.Second)
}
