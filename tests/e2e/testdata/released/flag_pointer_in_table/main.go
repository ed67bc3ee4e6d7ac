// A flag is set through a *bool in an interface.
package main

import "time"

var ready bool
var options = map[string]any{}
var started = make(chan int)

func configure() {
	time.Sleep(2 * time.Second)
	*options["ready"].(*bool) = true
	if ready {
		close(started)
	}
}

//go:noinline
func start() {
	options["ready"] = &ready
	go configure()
	c := started
	go func() {
		<-c
		println("released: flag_pointer_in_table")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
