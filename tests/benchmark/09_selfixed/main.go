// Main chooses between two channels with select, twice.
//
// classic: YYYY
// default: YYYY
package main

import "fmt"

func offer(out chan<- string, text string) { out <- text }

func either(x, y <-chan string) string {
	select {
	case text := <-x:
		return text
	case text := <-y:
		return text
	}
}

func main() {
	x, y := make(chan string), make(chan string)
	go offer(x, "x")
	go offer(y, "y")
	fmt.Println(either(x, y))
	fmt.Println(either(x, y))
}
