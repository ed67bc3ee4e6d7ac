// A worker started by init leaves through Goexit, and its Done was not deferred.
// The goroutine that waits for the package-level group is stuck.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

var warmUp sync.WaitGroup

func warm(cache string) {
	if cache == "" {
		runtime.Goexit()
	}
	fmt.Println("warmed", cache)
	warmUp.Done()
}

func init() {
	for _, cache := range []string{"prices", ""} {
		warmUp.Add(1)
		go warm(cache)
	}
}

func main() {
	go func() {
		warmUp.Wait() // want: partial-deadlock
		fmt.Println("ready")
	}()
	time.Sleep(4 * time.Second)
}
