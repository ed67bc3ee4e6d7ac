// The tests leave nothing stuck, only a worker that a ticker keeps alive.
package tidy

import (
	"flag"
	"testing"
	"time"
)

var greeting = flag.String("json", "", "a flag that chanwatch has too")

func init() {
	go func() {
		for range time.Tick(time.Hour) {
		}
	}()
}

func TestGreets(t *testing.T) { t.Logf("greeting %q", *greeting) }

func TestFailsOnRequest(t *testing.T) {
	if *greeting == "fail" {
		t.Fatal("as requested")
	}
}
