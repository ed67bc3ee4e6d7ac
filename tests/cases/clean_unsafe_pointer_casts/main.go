// One channel is reached by casting its struct to another type, and one by arithmetic from a neighbouring field.
// Nothing is stuck: at 3 s main closes both, though no typed path leads it to either.
package main

import (
	"fmt"
	"time"
	"unsafe"
)

type private struct{ done chan int }

type mirror struct{ exposed chan uint }

type record struct {
	serial int
	done   chan string
}

func neighbour(serial *int) chan string {
	return *(*chan string)(unsafe.Add(unsafe.Pointer(serial), unsafe.Sizeof(*serial)))
}

func main() {
	p, r := &private{make(chan int)}, &record{done: make(chan string)}
	go func() { fmt.Println("released: cast", <-p.done) }()
	go func() { fmt.Println("released: arithmetic", <-r.done) }()
	time.Sleep(3 * time.Second)
	close((*mirror)(unsafe.Pointer(p)).exposed)
	close(neighbour(&r.serial))
	time.Sleep(time.Second)
}
