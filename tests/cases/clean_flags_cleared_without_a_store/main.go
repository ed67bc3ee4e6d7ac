// Four valves are each behind a flag that is set, and no statement assigns to that field.
// Nothing is stuck: at 3 s the flags fall to a whole-struct assignment, clear, copy, and an append within capacity.
package main

import (
	"fmt"
	"time"
)

type setting struct {
	turns  int
	locked bool
}

type valve struct {
	settings [1]setting
	flow     chan struct{}
}

func install(name string) *valve {
	v := &valve{[1]setting{{locked: true}}, make(chan struct{})}
	go func() {
		<-v.flow
		fmt.Println("released:", name)
	}()
	return v
}

func (v *valve) open() {
	if !v.settings[0].locked {
		close(v.flow)
	}
}

func main() {
	assigned, cleared, copied, appended := install("assigned"), install("cleared"), install("copied"), install("appended")
	time.Sleep(3 * time.Second)
	assigned.settings = [1]setting{}
	clear(cleared.settings[:])
	copy(copied.settings[:], []setting{{turns: 1}})
	_ = append(appended.settings[:0], setting{turns: 2})
	assigned.open()
	cleared.open()
	copied.open()
	appended.open()
	time.Sleep(time.Second)
}
