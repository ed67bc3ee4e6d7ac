// A timer is reset after its field C has been cleared.
package main

import "time"

//go:noinline
func start() {
	t := time.NewTimer(time.Hour)
	t.Stop()
	c := t.C
	t.C = nil
	go func() {
		time.Sleep(2 * time.Second)
		t.Reset(0)
	}()
	go func() {
		<-c
		println("released: timer_field_cleared")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
