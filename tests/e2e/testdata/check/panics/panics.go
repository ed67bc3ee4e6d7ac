// Package panics has goroutines that are cut short. Each function says what `check` must find.
package panics

import (
	"fmt"
	"log"
	"runtime"
	"strings"
	"sync"
)

func shrug() { recover() }

func giveUp(reason string) { log.Panicln(reason) }

func Logged(bad bool) { // fails
	done := make(chan bool)
	go func() {
		defer shrug()
		if bad {
			log.Panicf("bad")
		}
		done <- true
	}()
	<-done
}

func LoggedByHelper(bad bool) { // fails
	done := make(chan bool)
	go func() {
		defer shrug()
		if bad {
			giveUp("bad")
		}
		done <- true
	}()
	<-done
}

func Fatal(bad bool) { // holds
	done := make(chan bool)
	go func() {
		defer shrug()
		if bad {
			log.Fatal("bad")
		}
		fmt.Println("fine")
		done <- true
	}()
	<-done
}

func Repeated(n int) { // unknown: no run-time panic
	done := make(chan string)
	go func() { defer shrug(); done <- strings.Repeat("-", n) }()
	<-done
}

func RepeatedSafely(n int) { // holds
	var group sync.WaitGroup
	group.Add(1)
	go func() { defer group.Done(); defer shrug(); println(strings.Repeat("-", n)) }()
	group.Wait()
}

func Shifted(n int) { // unknown: no run-time panic
	done := make(chan int)
	go func() { defer shrug(); done <- 1 << n }()
	<-done
}

func Compared(a, b any) { // unknown: no run-time panic
	done := make(chan bool)
	go func() { defer shrug(); done <- a == b }()
	<-done
}

func NilFunction() { // unknown: no run-time panic
	done := make(chan bool)
	var hook func()
	go func() { defer shrug(); hook(); done <- true }()
	<-done
}

type guard struct{}

func (guard) rescue() { recover() }

func RecoveredByValue(bad bool) { // fails
	done := make(chan bool)
	go func(g interface{ rescue() }) {
		defer g.rescue()
		if bad {
			panic("bad")
		}
		done <- true
	}(guard{})
	<-done
}

func InDeferredCall(bad bool) { // fails
	done := make(chan bool)
	go func() {
		defer shrug()
		defer func() {
			if bad {
				panic("bad")
			}
			done <- true
		}()
	}()
	<-done
}

func leaves(items []int) { // unknown: no run-time panic
	done := make(chan int)
	go func() { <-done }()
	done <- items[3]
}

func Guarded(items []int) { defer shrug(); leaves(items) }

func quit(bad bool) {
	if bad {
		runtime.Goexit()
	}
}

func Exits(bad bool) { // fails
	done := make(chan bool)
	go func() { quit(bad); done <- true }()
	<-done
}
