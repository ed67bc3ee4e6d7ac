//go:build cgo

package main

// void callBack(void);
// void callBackFromThread(void);
import "C"

func init() {
	scenes["callback"] = func() {
		start("through-c", throughC)
		C.callBackFromThread()
		linger()
	}
}

//go:noinline
func throughC() { C.callBack() }

//export blockInGo
func blockInGo(fromThread C.int) {
	if fromThread != 0 {
		tellGoroutine("c-thread")
	}
	<-make(chan int)
}
