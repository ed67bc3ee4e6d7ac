// The compiler reads the fields of a returned struct literal after a later call.
package main

import "time"

type server struct {
	name string
	done chan int
}
type request struct {
	id    int
	reply chan int
}

//go:noinline
func slow() int { time.Sleep(2 * time.Second); return 1 }

//go:noinline
func prepare(s *server) (request, int) { return request{1, s.done}, slow() }

//go:noinline
func owner(s *server) {
	r, n := prepare(s)
	r.reply <- n
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(&server{"a", c})
	go func() {
		<-c
		println("released: struct_result_before_call")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
