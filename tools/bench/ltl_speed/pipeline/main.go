// Command pipeline passes numbers through two bounded buffers.
//
// ltl: G ("len(jobs) == 3" -> F "len(jobs) != 3")
package main

var (
	jobs    = make(chan int, 4)
	results = make(chan int, 3)
)

func produce(out chan<- int) {
	for n := 0; ; n = (n + 1) % 4 {
		out <- n
	}
}

func work(in <-chan int, out chan<- int) {
	for {
		out <- 3 - <-in
	}
}

func main() {
	in, out := jobs, results
	go produce(in)
	go produce(in)
	go produce(in)
	go work(in, out)
	go work(in, out)
	for {
		<-out
	}
}
