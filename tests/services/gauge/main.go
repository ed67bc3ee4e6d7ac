// Command gauge has a sampler that is stuck from the start, and runs until its standard input ends.
// Tests edit copies of it, and find its lines by their "at:" marks.
package main

import (
	"fmt"
	"io"
	"os"
)

var version = "unreleased"

var readings = make(chan int) // at: made

func logFirst(logged chan<- bool) {
	fmt.Println("first reading:", <-readings)
	logged <- true
}

func sample() {
	readings <- 1
	readings <- 2 // at: stuck
}

//go:noinline
func lastReading() int {
	return len(readings)
}

func main() {
	logged := make(chan bool)
	go logFirst(logged)
	go sample()
	<-logged
	fmt.Println("ready:", version)
	io.Copy(io.Discard, os.Stdin)
	fmt.Println("last reading:", lastReading())
}
