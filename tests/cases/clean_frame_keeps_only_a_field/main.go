// The source has a janitor hold a room across its sleep. Compiled, its one frame is three inlined calls that keep at
// most an inner pointer. Nothing is stuck: at 3 s it unlocks the door through that pointer.
package main

import (
	"fmt"
	"sync"
	"time"
)

type door struct {
	hinges [3]int
	latch  sync.Mutex
}

type room struct {
	name *string
	door door
}

func nap()                              { time.Sleep(3 * time.Second) }
func afterNap(d *door) *sync.Mutex      { latch := &d.latch; nap(); return latch }
func (r *room) latchLater() *sync.Mutex { return afterNap(&r.door) }

//go:noinline
func janitor(r *room) { r.latchLater().Unlock() }

//go:noinline
func lockUp() {
	r := new(room)
	r.door.latch.Lock()
	go janitor(r)
	go func() {
		r.door.latch.Lock()
		defer r.door.latch.Unlock()
		fmt.Println("released: guest")
	}()
}

func main() {
	lockUp()
	time.Sleep(4 * time.Second)
}
