// Main chooses between two channels with forwarders, of which the loser is left behind.
//
// classic: NNYY
// default: NNYY
package main

import "fmt"

func offer(out chan<- string, text string) { out <- text }

func forward(in <-chan string, out chan<- string) { out <- <-in }

func either(x, y <-chan string) string {
	first := make(chan string)
	go forward(x, first)
	go forward(y, first)
	return <-first
}

func main() {
	x, y := make(chan string), make(chan string)
	go offer(x, "x")
	go offer(y, "y")
	fmt.Println(either(x, y))
	fmt.Println(either(x, y))
}
