//go:build cgo

package main

// #include <unistd.h>
// static void keep(void* pointer) { for (;;) pause(); }
import "C"

import (
	"runtime"
	"runtime/cgo"
	"sync"
	"unsafe"
)

var pinner runtime.Pinner

func init() {
	morePlaces = append(morePlaces, func() {
		cgo.NewHandle(awaited("held-by-cgo-handle"))
		pinner.Pin(&box{channel: awaited("held-by-pinner")})
		go func() {
			lock := new(struct {
				sync.Mutex
				padding [64]byte
			})
			lock.Lock()
			start("held-by-c-argument", lock.Lock)
			C.keep(unsafe.Pointer(lock))
		}()
	})
}
