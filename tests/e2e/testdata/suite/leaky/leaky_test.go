// The test passes, and leaves behind a sender whose channel nothing holds.
package leaky

import (
	"bytes"
	"runtime"
	"testing"
	"time"
)

func lookUp(answers chan<- int) {
	answers <- 42 // want: partial-deadlock
}

func TestGivesUp(t *testing.T) {
	go lookUp(make(chan int))
	for dump := make([]byte, 1<<16); !bytes.Contains(dump[:runtime.Stack(dump, true)], []byte("[chan send")); {
		time.Sleep(time.Millisecond)
	}
}
