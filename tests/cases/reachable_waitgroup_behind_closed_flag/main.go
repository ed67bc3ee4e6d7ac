// A museum shuts its doors and waits for a visitor who left without signing out. More visitors come, and would sign
// out, but the doors turn them away and nothing opens them again.
package main

import (
	"sync"
	"sync/atomic"
	"time"
)

type museum struct {
	shut   atomic.Bool
	inside sync.WaitGroup
}

func (m *museum) admit(signsOut bool) {
	if m.shut.Load() {
		return
	}
	m.inside.Add(1)
	go func() {
		if signsOut {
			m.inside.Done()
		}
	}()
}

func (m *museum) closeForTheNight() {
	m.shut.Store(true)
	m.inside.Wait() // want: partial-deadlock
}

func main() {
	m := new(museum)
	m.admit(false)
	go m.closeForTheNight()
	for range 8 {
		time.Sleep(500 * time.Millisecond)
		m.admit(true)
	}
}
