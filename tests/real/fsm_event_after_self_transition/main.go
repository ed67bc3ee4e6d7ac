// looplab/fsm lets a callback fire the next event, and unlocks for it, except after an event that leaves the state as
// it was. There the callback runs with the event mutex still held.
package main

import (
	"context"
	"errors"
	"log"

	"github.com/looplab/fsm"

	"service"
)

type lease struct{ machine *fsm.FSM }

func open() service.Instance {
	l := &lease{}
	l.machine = fsm.NewFSM("held", fsm.Events{
		{Name: "renew", Src: []string{"held"}, Dst: "held"},
		{Name: "miss", Src: []string{"held"}, Dst: "held"},
		{Name: "release", Src: []string{"held"}, Dst: "free"},
	}, fsm.Callbacks{"after_miss": l.missed})
	return l
}

func (l *lease) fire(event string) {
	if err := l.machine.Event(context.Background(), event); err != nil && !errors.As(err, &fsm.NoTransitionError{}) {
		log.Print(err)
	}
}

// missed gives the lease up when a renewal was late.
func (l *lease) missed(context.Context, *fsm.Event) { l.fire("release") }

func (l *lease) Work()  { l.fire("renew") }
func (l *lease) Break() { l.fire("miss") }
func (l *lease) Close() { l.fire("release") }

func main() { service.Run(open) }
