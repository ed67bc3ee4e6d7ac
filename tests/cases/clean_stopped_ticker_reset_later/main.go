// A ticker and a timer are stopped while goroutines wait on them, and are reset much later through an interface.
package main

import (
	"fmt"
	"time"
)

type resetter interface{ Reset(time.Duration) }

var (
	paused []resetter
	expiry = time.NewTimer(time.Hour)
)

func main() {
	ticker := time.NewTicker(time.Hour)
	paused = append(paused, ticker)
	go func() {
		<-ticker.C
		fmt.Println("released: by the ticker")
	}()
	go func() {
		<-expiry.C
		fmt.Println("released: by the timer")
	}()
	ticker.Stop()
	expiry.Stop()
	rearm := expiry.Reset
	time.AfterFunc(3*time.Second, func() { rearm(time.Millisecond) })
	time.Sleep(3 * time.Second)
	paused[0].Reset(time.Millisecond)
	time.Sleep(time.Second)
}
