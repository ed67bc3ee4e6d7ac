// Package library pairs faults with their repairs, for `chanwatch check`. Nothing calls it.
package library

import (
	"context"
	"errors"
	"iter"
	"time"
)

func FetchLeaks(ctx context.Context, fetch func() string) (string, error) {
	result := make(chan string)
	go func() {
		result <- fetch() // want: partial-deadlock
	}()
	select {
	case text := <-result:
		return text, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func Fetch(ctx context.Context, fetch func() string) (string, error) {
	result := make(chan string, 1)
	go func() { result <- fetch() }()
	select {
	case text := <-result:
		return text, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func FirstErrorLeaks(jobs []func() error) error {
	errs := make(chan error)
	for _, job := range jobs {
		go func() {
			errs <- job() // want: partial-deadlock
		}()
	}
	for range jobs {
		if err := <-errs; err != nil {
			return err
		}
	}
	return nil
}

func FirstError(jobs []func() error) error {
	errs := make(chan error, len(jobs))
	for _, job := range jobs {
		go func() { errs <- job() }()
	}
	for range jobs {
		if err := <-errs; err != nil {
			return err
		}
	}
	return nil
}

func ThreeAgainstTwo() int {
	values := make(chan int)
	go func() {
		for i := range 3 {
			values <- i // want: partial-deadlock
		}
	}()
	return <-values + <-values
}

func ThreeAgainstThree() int {
	values := make(chan int)
	go func() {
		for i := range 3 {
			values <- i
		}
	}()
	return <-values + <-values + <-values
}

func squares(count int, closes bool) <-chan int {
	out := make(chan int)
	go func() {
		for i := range count {
			out <- i * i
		}
		if closes {
			close(out)
		}
	}()
	return out
}

func SumNeverEnds(count int) (sum int) {
	for square := range squares(count, false) { // want: partial-deadlock
		sum += square
	}
	return sum
}

func Sum(count int) (sum int) {
	for square := range squares(count, true) {
		sum += square
	}
	return sum
}

func MergeUntilBothClose() (sum int) {
	left, right := squares(2, true), squares(1, true)
	for left != nil || right != nil {
		select {
		case v, ok := <-left:
			if sum += v; !ok {
				left = nil
			}
		case v, ok := <-right:
			if sum += v; !ok {
				right = nil
			}
		}
	}
	return sum
}

func WatchOnlyIfAsked(verbose bool, work func()) {
	done := make(chan struct{})
	if verbose {
		go func() { <-done }()
	}
	work()
	if verbose {
		done <- struct{}{}
	}
}

func ClosesTwice(step func() error) error {
	done := make(chan struct{})
	defer close(done) // want: double-close
	if err := step(); err != nil {
		close(done)
		return err
	}
	return nil
}

func ClosesUnderItsSender(work func() int) int {
	result := make(chan int, 1)
	defer close(result)
	go func() {
		result <- work() // want: send-on-closed
	}()
	select {
	case v := <-result:
		return v
	case <-time.After(time.Second):
		return 0
	}
}

func ForgetsToCancel(open func() error) error {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-ctx.Done() // want: partial-deadlock
	}()
	if open() != nil {
		return errors.New("cannot open")
	}
	cancel()
	return nil
}

func stream[T any](first, second T) iter.Seq[T] {
	return func(yield func(T) bool) {
		items := make(chan T)
		go func() {
			defer close(items)
			items <- first
			items <- second // want: partial-deadlock
		}()
		for item := range items {
			if !yield(item) {
				return
			}
		}
	}
}

func FirstWord() string {
	for word := range stream("one", "two") {
		return word
	}
	return ""
}

func ThousandAgainstNone() {
	work := make(chan int, 100)
	for i := range 1000 {
		work <- i // want: partial-deadlock
	}
}

// Nothing instantiates these two.
func Race[S ~[]E, E comparable](first, second func(S) E, input S) E {
	results := make(chan E)
	go func() {
		results <- first(input) // want: partial-deadlock
	}()
	go func() {
		results <- second(input) // want: partial-deadlock
	}()
	return <-results
}

type Lazy[T any] struct{ Compute func() T }

func (l *Lazy[T]) Warm() {
	result := make(chan T)
	go func() {
		result <- l.Compute() // want: partial-deadlock
	}()
}
