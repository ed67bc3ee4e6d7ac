// Three channels are hidden as an empty interface, behind an embedded interface and in a bound method value.
// Nothing is stuck: at 3 s a type switch finds the way to each of them.
package main

import (
	"fmt"
	"time"
)

type ringer interface{ ring() }

type bell chan string

func (b bell) ring() { b <- "bell" }

type latch struct{ open chan bool }

func (l *latch) lift() { close(l.open) }

type porch struct{ ringer }

type house struct {
	porch
	*latch
}

func poke(thing any) {
	switch thing := thing.(type) {
	case chan<- int:
		thing <- 1
	case ringer:
		ringer.ring(thing)
	case func():
		thing()
	}
}

func main() {
	knock, door, gate := make(chan int), make(bell), &latch{make(chan bool)}
	go func() { fmt.Println("released: knock", <-knock) }()
	go func() { fmt.Println("released:", <-door) }()
	go func() { fmt.Println("released: latch", <-gate.open) }()
	home := house{porch{door}, gate}
	things := []any{(chan<- int)(knock), home, home.lift}
	time.Sleep(3 * time.Second)
	for _, thing := range things {
		poke(thing)
	}
	time.Sleep(time.Second)
}
