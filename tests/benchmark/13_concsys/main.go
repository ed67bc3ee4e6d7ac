// Three searches race against a timeout, and main takes one answer at most.
//
// classic: NNYY
// default: YNYY
package main

import (
	"fmt"
	"time"
)

func search(index string, answers chan<- string) { answers <- "found in " + index }

func main() {
	answers := make(chan string)
	for _, index := range []string{"web", "image", "video"} {
		go search(index, answers)
	}
	select {
	case answer := <-answers:
		fmt.Println(answer)
	case <-time.After(80 * time.Millisecond):
		fmt.Println("timed out")
	}
}
