// Of an interface that is asserted twice, the frame keeps only a pointer to a field.
package main

import "time"

type part struct{ done chan int }

//go:noinline
func (p *part) begin() {}

//go:noinline
func (p *part) end() { close(p.done) }

type server struct {
	name string
	part part
}

//go:noinline
func owner(x any) {
	x.(*server).part.begin()
	time.Sleep(2 * time.Second)
	x.(*server).part.end()
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(&server{"a", part{c}})
	go func() {
		<-c
		println("released: asserted_twice")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
