package e2e

import "testing"

// Each of these can deadlock or panic in a way that the model does not follow.
func TestCheckDoesNotPromiseWhatItCannotFollow(t *testing.T) {
	t.Parallel()
	for reason, source := range map[string]string{
		"may be recovered from": `func closeAgain(c chan int) { defer func() { recover() }(); close(c) }
			func F() { c := make(chan int); close(c); closeAgain(c); <-make(chan int) }`,
		"no run-time panic is recovered": `func F(names []string) {
				done := make(chan bool)
				go func() { defer func() { recover() }(); println(names[1]); done <- true }()
				<-done
			}`,
		"may differ between its uses": `func F(m map[string]int) {
				c := make(chan int, len(m))
				m["extra"] = 2
				for _, v := range m { c <- v }
			}`,
		"an append may overwrite": `func F() {
				all := []chan int{make(chan int), make(chan int)}
				_ = append(all[:0], all[1:]...)
				for _, c := range all { close(c) }
			}`,
		"no type arguments were found": `func F[T interface{ ~int; Next() T }](T) { <-make(chan T) }`,
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			c := checkInput(t, newProgram(t, "doubt", "package doubt\n\n"+source+"\n").dir)
			if c.verdict.Properties["liveness"] != "unknown" {
				t.Errorf("the verdicts are %s", c.letters())
			}
			wantText(t, "the summary", c.text, reason)
		})
	}
}

func TestCheckKnowsWhenTickReturnsNil(t *testing.T) {
	t.Parallel()
	for body, liveness := range map[string]string{
		"<-time.Tick(0)":           "fails",
		"<-time.Tick(time.Second)": "holds",
		"var d time.Duration; if time.Now().IsZero() { d = time.Hour }; if d > 0 { <-time.Tick(d) }": "unknown",
		"<-time.Tick(time.Until(time.Now()))":                                                        "unknown",
		"<-time.Tick(-time.Hour)":                                                                    "unknown",
		"if c := time.Tick(0); c != nil { <-make(chan int) }":                                        "holds",
	} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			c := checkInput(t, newProgram(t, "tick", "package main\n\nimport \"time\"\n\nfunc main() { "+body+" }\n").dir)
			if c.verdict.Properties["liveness"] != liveness {
				t.Errorf("the verdicts are %s, want liveness: %s", c.letters(), liveness)
			}
		})
	}
}

func TestCheckIsQuietOnCorrectUsesOfData(t *testing.T) {
	t.Parallel()
	c := checkInput(t, newProgram(t, "quiet", `package quiet

import (
	"container/list"
	"errors"
	"io"
	"sync"
)

func Sentinel() {
	c := make(chan error)
	go func() { c <- nil; c <- io.EOF }()
	for !errors.Is(<-c, io.EOF) {
	}
}

func Runes(s string) {
	c := make(chan rune, len(s))
	for _, r := range s {
		c <- r
	}
}

type timeout struct{}

func (timeout) Error() string { return "timeout" }

func PrivateError(work func() error) {
	c := make(chan error, 1)
	go func() { c <- work() }()
	if <-c == (timeout{}) {
		<-c
	}
}

func Queue() {
	queue, filled := list.New(), sync.NewCond(new(sync.Mutex))
	go func() { filled.L.Lock(); queue.PushBack(1); filled.Signal(); filled.L.Unlock() }()
	filled.L.Lock()
	for queue.Len() == 0 {
		filled.Wait()
	}
	filled.L.Unlock()
}
`).dir)
	c.wantExactly(t)
	if c.verdict.Fragments.Held != 1 {
		t.Errorf("the fragments are %+v, want the sentinel's to hold", c.verdict.Fragments)
	}
}
