// The compiler reads the fields of a struct literal after a later call in the statement.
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
func answer(r request, n int) { r.reply <- n }

//go:noinline
func owner(s *server) {
	answer(request{1, s.done}, slow())
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(&server{"a", c})
	go func() {
		<-c
		println("released: struct_argument_before_call")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
