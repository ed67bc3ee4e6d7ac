// Workers double the jobs that they take from one channel, and each result arrives exactly once.
//
//	chanwatch check . --future pool.future --param Workers=1..3 --param Jobs=0..4
package main

import (
	"fmt"
	"sync"
)

type result struct {
	job, value int
	note       string
}

//chanwatch:future main
func process(workers, count int) int {
	jobs := make(chan int, count)
	results := make(chan result)
	var wg sync.WaitGroup
	for id := 1; id <= workers; id++ {
		wg.Add(1)
		go func() { //chanwatch:future worker
			defer wg.Done()
			for job := range jobs {
				results <- result{job, 2 * job, fmt.Sprint("worker ", id)}
			}
		}()
	}
	for job := range count {
		jobs <- job
	}
	close(jobs)
	go func() { //chanwatch:future closer
		wg.Wait()
		close(results)
	}()
	sum := 0
	for r := range results {
		fmt.Println(r.note, "did job", r.job)
		sum += r.value
	}
	return sum
}

func main() {
	fmt.Println(process(3, 4))
}
