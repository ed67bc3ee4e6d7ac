//go:build go1.23

// An audit record is sent that nothing reads, while an unrelated pulled iterator is suspended.
package main

import (
	"fmt"
	"iter"
	"slices"
	"time"
)

var audit = make(chan string)

func main() {
	next, stop := iter.Pull(slices.Values([]string{"first", "second"}))
	defer stop()
	row, _ := next()
	go func() {
		audit <- row // want: partial-deadlock
	}()
	time.Sleep(4 * time.Second)
	fmt.Println(next())
}
