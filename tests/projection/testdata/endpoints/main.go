// The tests name this program's operations by their text.
package main

func relay(in <-chan int, out chan<- int) {
	defer close(out)
	for job := range in {
		out <- job
	}
}

func nest(down, up chan int, depth int) {
	if depth > 0 {
		down <- depth
		nest(down, up, depth-1)
		<-up
	}
}

func main() {
	jobs, results := make(chan int, 2), make(chan int)
	go relay(jobs, results)
	go nest(make(chan int), make(chan int), 3)
	jobs <- 1
	<-results
	close(jobs)
}
