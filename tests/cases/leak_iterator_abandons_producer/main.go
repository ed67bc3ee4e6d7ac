//go:build go1.23

// An iterator reads ahead through a goroutine, and its caller breaks out of the loop.
// The producer is stuck in the body of its own range-over-func loop.
package main

import (
	"fmt"
	"iter"
	"slices"
	"time"
)

func readAhead(source iter.Seq[string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		ahead := make(chan string)
		go func() {
			defer close(ahead)
			for row := range source {
				ahead <- row // want: partial-deadlock
			}
		}()
		for row := range ahead {
			if !yield(row) {
				return
			}
		}
	}
}

func main() {
	for row := range readAhead(slices.Values([]string{"heading", "body", "footer"})) {
		fmt.Println("first row:", row)
		break
	}
	time.Sleep(4 * time.Second)
}
