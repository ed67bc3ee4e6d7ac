// An address goes through so much arithmetic that its uses must not be followed one by one.
package main

import (
	"time"
	"unsafe"
)

type job struct{ done chan int }

//go:noinline
func sampled(j *job) bool {
	h := uint64(uintptr(unsafe.Pointer(j)))
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	h ^= h << 13
	h ^= h >> 7
	h ^= h << 17
	return h%100 == 0
}

//go:noinline
func owner(j *job) {
	time.Sleep(2 * time.Second)
	if sampled(j) {
		println("sampled")
	}
	close(j.done)
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(&job{c})
	go func() {
		<-c
		println("released: mixed_address")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
