// Package counts has code whose verdict depends on numbers from outside. Each function says what `check` must find.
package counts

import (
	"bufio"
	"context"
	"log"
	"runtime"
	"sync"
	"time"
)

func FanOut(items []string, visit func(string)) { // holds
	var group sync.WaitGroup
	group.Add(len(items))
	for i := 0; i < len(items); i++ {
		go func() { defer group.Done(); visit(items[i]) }()
	}
	group.Wait()
}

func Gather(items map[string]int) (sum int) { // holds
	results := make(chan int)
	for _, item := range items {
		go func() { results <- item }()
	}
	for n := len(items); n > 0; n-- {
		sum += <-results
	}
	return sum
}

func Closer(items []int) (sum int) { // holds
	var group sync.WaitGroup
	var mu sync.Mutex
	results, slots := make(chan int), make(chan bool, 2)
	for _, item := range items {
		group.Go(func() { slots <- true; mu.Lock(); mu.Unlock(); results <- item; <-slots })
	}
	go func() { group.Wait(); close(results) }()
	for result := range results {
		sum += result
	}
	return sum
}

func PerProcessor(items []int) { // holds
	jobs, results := make(chan int, len(items)), make(chan int, len(items))
	for range runtime.NumCPU() {
		go func() {
			for job := range jobs {
				results <- job
			}
		}()
	}
	for _, item := range items {
		jobs <- item
	}
	close(jobs)
	for range items {
		<-results
	}
}

func Cancellable(parent context.Context, items []int) { // holds
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	results := make(chan int)
	for _, item := range items {
		go func() {
			select {
			case results <- item:
			case <-ctx.Done():
			}
		}()
	}
	timeout := time.After(time.Second)
	for range items {
		select {
		case <-results:
		case <-timeout:
			return
		}
	}
}

func FromOne(n int) { // holds
	done := make(chan bool)
	for i := 1; i <= n; i++ {
		go func() { done <- true }()
	}
	for range n {
		<-done
	}
}

func Lines(input *bufio.Scanner) { // holds
	lines := make(chan string)
	go func() {
		for input.Scan() {
			lines <- input.Text()
		}
		close(lines)
	}()
	for range lines {
	}
}

func SmallBuffer(items []int) { // fails
	queue := make(chan int, 10)
	for _, item := range items {
		queue <- item
	}
}

func HugeBuffer(items []int) { // unknown: every value of a count
	queue := make(chan int, 1000)
	for _, item := range items {
		queue <- item
	}
}

func Capped(items []int) { // fails
	results := make(chan int)
	for range items {
		go func() { results <- 1 }()
	}
	for range min(len(items), 6) {
		<-results
	}
}

func OneSize(items []int) { // unknown: every value of a count
	done := make(chan bool, len(items)+1)
	if len(items) != 777 {
		done <- true
	}
	<-done
}

func LateRound(items []int) { // unknown: every value of a count
	var group sync.WaitGroup
	for i := range items {
		group.Add(1)
		if i != 500 {
			go group.Done()
		}
	}
	group.Wait()
}

func Squared(n uint) { // fails
	queue := make(chan int, 3*n)
	for range n * n {
		queue <- 1
	}
}

func Unbuffered(size int) { // unknown: size = 0
	queue := make(chan int, size)
	queue <- 1
	<-queue
}

func NoWorkers(workers int) { // unknown: workers = 0
	jobs := make(chan int)
	for range workers {
		go func() {
			for range jobs {
			}
		}()
	}
	jobs <- 1
	close(jobs)
}

func Negative(n int) { // unknown: n = -1
	var group sync.WaitGroup
	group.Add(n)
	for range n {
		go group.Done()
	}
	group.Wait()
}

type Batch struct{ Items []int }

func (b *Batch) Add() { b.Items = append(b.Items, 1) }

func Grown(b *Batch, hook func()) { // unknown: may differ between its uses
	queue := make(chan int, len(b.Items))
	hook()
	for _, item := range b.Items {
		queue <- item
	}
}

func Collatz(n int) { // unknown: not shown to end
	done := make(chan bool)
	go func() {
		for n := n; n != 1; {
			if n%2 == 0 {
				n /= 2
			} else {
				n = 3*n + 1
			}
		}
		done <- true
	}()
	<-done
}

func GuardedByCrash(workers int) { // holds
	if workers < 1 {
		log.Fatal("no workers")
	}
	jobs := make(chan int)
	for range workers {
		go func() { <-jobs }()
	}
	jobs <- 1
	close(jobs)
}

func AllButTheFirst(items []string) { // holds
	rest := items[1:]
	sizes := make(chan int, len(rest))
	for _, item := range rest {
		go func() { sizes <- len(item) }()
	}
	for range rest {
		<-sizes
	}
}

func OneForEachProcessor() { // holds
	done := make(chan bool)
	for i := 0; i < runtime.NumCPU(); i++ {
		go func() { done <- true }()
	}
	for i := 0; i < runtime.NumCPU(); i++ {
		<-done
	}
}

// As errgroup does it.
func FirstError(tasks []func() error) { // holds
	var group sync.WaitGroup
	var once sync.Once
	for _, task := range tasks {
		group.Go(func() {
			if err := task(); err != nil {
				once.Do(func() { log.Print(err) })
			}
		})
	}
	group.Wait()
}
