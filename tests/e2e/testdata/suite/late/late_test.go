// The test ends while two goroutines are still asleep. One then ends, and the other blocks for ever.
package late

import (
	"flag"
	"testing"
	"time"
)

var delay = flag.Duration("delay", time.Hour, "how long they sleep")

func answer(answers chan<- int) {
	time.Sleep(*delay)
	answers <- 42 // want: partial-deadlock
}

func TestDoesNotWait(t *testing.T) {
	go answer(make(chan int))
	go answer(make(chan int, 1))
}
