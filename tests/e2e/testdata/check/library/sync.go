package library

import (
	"errors"
	"sync"
)

func EachSkipsDone(items []string, visit func(string) bool) {
	var group sync.WaitGroup
	for _, item := range items {
		group.Add(1)
		go func() {
			if visit(item) {
				group.Done()
			}
		}()
	}
	group.Wait() // want: partial-deadlock
}

func Each(items []string, visit func(string)) {
	var group sync.WaitGroup
	for _, item := range items {
		group.Go(func() { visit(item) })
	}
	group.Wait()
}

func Pool(workers int, items []int, visit func(int)) {
	if workers < 1 {
		workers = 1
	}
	jobs := make(chan int)
	var group sync.WaitGroup
	group.Add(workers)
	for range workers {
		go func() {
			defer group.Done()
			for job := range jobs {
				visit(job)
			}
		}()
	}
	for _, item := range items {
		jobs <- item
	}
	close(jobs)
	group.Wait()
}

func CloseOnce(first, second func()) {
	done := make(chan struct{})
	var once sync.Once
	for _, race := range []func(){first, second} {
		go func() {
			race()
			once.Do(func() { close(done) })
		}()
	}
	<-done
}

type Stock struct {
	mu     sync.RWMutex
	counts map[string]int
}

func (s *Stock) Count(item string) int {
	s.mu.RLock() // want: partial-deadlock
	defer s.mu.RUnlock()
	return s.counts[item]
}

func (s *Stock) BothLocksTwice(first, second string) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.Count(first) + s.counts[second]
}

func (s *Stock) TakeKeepsTheLock(item string) error {
	s.mu.Lock() // want: partial-deadlock
	if s.counts[item] == 0 {
		return errors.New("sold out")
	}
	s.counts[item]--
	s.mu.Unlock()
	return nil
}

type Ledger struct {
	mu    sync.Mutex
	lines []string
}

func (l *Ledger) Write(line string, flush func([]string)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, line)
	l.flushLocked(flush)
}

func (l *Ledger) flushLocked(flush func([]string)) {
	lines := l.lines
	l.mu.Unlock()
	flush(lines)
	l.mu.Lock()
}

type Journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *Journal) Append(line string, locked bool) {
	lock := func() {
		if !locked {
			j.mu.Lock()
		}
	}
	unlock := func() {
		if !locked {
			j.mu.Unlock()
		}
	}
	lock()
	j.lines = append(j.lines, line)
	unlock()
}

func (j *Journal) FlushLater() {
	j.mu.Lock()
	if len(j.lines) == 0 {
		j.mu.Unlock()
		return
	}
	go j.flushAndUnlock()
}

func (j *Journal) flushAndUnlock() {
	j.lines = nil
	j.mu.Unlock()
}
