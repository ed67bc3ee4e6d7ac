// This program prints what Go's runtime says about its own stack, for comparison with what chanwatch reads.
package main

import (
	"reflect"
	"runtime"
)

type relay struct{ depth int }

func (r relay) forward() { middle() }

type forwarder interface{ forward() }

var target forwarder = &relay{}

func middle() { inner() }

func inner() { report() }

// report prints each frame's offset from main.main, function, file and line.
//
//go:noinline
func report() {
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs[:])])
	base := reflect.ValueOf(main).Pointer()
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		println(int(frame.PC-base), frame.Function, frame.File, frame.Line)
	}
}

//go:noinline
func send(values chan int, value int) { values <- value }

func main() {
	values := make(chan int)
	go send(values, 1)
	<-values
	target.forward()
}
