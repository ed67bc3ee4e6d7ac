// A museum shuts its doors and waits for a visitor, who can sign out only while they are open.
// Nothing is stuck: at 3 s the fire alarm opens every door in its list, knowing them only as flags.
package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

type museum struct {
	shut   atomic.Bool
	inside sync.WaitGroup
}

var doors = map[string]*atomic.Bool{"cellar": new(atomic.Bool)}

func (m *museum) signOut() {
	if !m.shut.Load() {
		m.inside.Done()
	}
}

func main() {
	m := new(museum)
	doors["front"] = &m.shut
	m.inside.Add(1)
	m.shut.Store(true)
	go func() {
		m.inside.Wait()
		fmt.Println("released: warden")
	}()
	time.Sleep(3 * time.Second)
	for _, shut := range doors {
		shut.Store(false)
	}
	m.signOut()
	time.Sleep(time.Second)
}
