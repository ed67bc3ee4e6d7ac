// Main and a helper each wait for the other to speak first.
// Go's runtime notices too, and ends the process with status 2.
package main

import "time"

func main() {
	question, answer := make(chan int), make(chan int)
	go func() { answer <- <-question }()
	time.Sleep(150 * time.Millisecond)
	question <- <-answer // want: global-deadlock
}
