// Two goroutines talk on one channel until they meet on the other.
//
// classic: YYYY
// default: YYYY
package main

import "fmt"

func speaker(stop <-chan int, words chan<- int, done chan<- string) {
	for {
		select {
		case <-stop:
			done <- "speaker"
			return
		case words <- 1:
		}
	}
}

func listener(stop chan<- int, words <-chan int, done chan<- string) {
	for {
		select {
		case <-words:
		case stop <- 1:
			done <- "listener"
			return
		}
	}
}

func main() {
	stop, words, done := make(chan int), make(chan int), make(chan string)
	go speaker(stop, words, done)
	go listener(stop, words, done)
	fmt.Println(<-done, <-done)
}
