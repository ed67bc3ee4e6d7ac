// One channel travels by copy, array conversion and struct assignment, one as a map key, one as a panic value.
// Nothing is stuck: each arrives at a close at 3 s.
package main

import (
	"fmt"
	"time"
)

type crate struct {
	lids [1]chan int
}

func unpack(from []chan int) {
	spare := make([]chan int, 1)
	copy(spare, from)
	var moved crate
	to := &moved
	*to = crate{[1]chan int(spare)}
	close(moved.lids[0])
}

func catch(throw func()) {
	defer func() { close(recover().(chan string)) }()
	throw()
}

func main() {
	copied, key, thrown := make(chan int), make(chan bool), make(chan string)
	go func() { fmt.Println("released: copied", <-copied) }()
	go func() { fmt.Println("released: key", <-key) }()
	go func() { fmt.Println("released: thrown", <-thrown) }()
	members := map[chan bool]struct{}{key: {}}
	time.Sleep(3 * time.Second)
	unpack([]chan int{copied})
	for member := range members {
		close(member)
	}
	catch(func() { panic(thrown) })
	time.Sleep(time.Second)
}
