// Package locks has one type for each way to use a lock. Each says what `check` must find of its field mu.
package locks

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"iter"
	"log"
	"reflect"
	"sort"
	"sync"
	"sync/atomic"
	"time"
)

type first struct { // unknown: both orders
	mu      sync.Mutex
	ofFirst int
}

type second struct { // unknown: both orders
	mu       sync.Mutex
	ofSecond int
}

func (s *second) touch()            { s.mu.Lock(); s.mu.Unlock() }
func forwards(f *first, s *second)  { f.mu.Lock(); defer f.mu.Unlock(); s.touch() }
func backwards(f *first, s *second) { s.mu.Lock(); f.mu.Lock(); f.mu.Unlock(); s.mu.Unlock() }

type outer struct { // holds
	mu      sync.Mutex
	ofOuter int
}

type inner struct { // holds
	mu      sync.Mutex
	ofInner int
}

func nested(o *outer, i *inner) { o.mu.Lock(); defer o.mu.Unlock(); i.mu.Lock(); defer i.mu.Unlock() }
func inTurn(o *outer, i *inner) { i.mu.Lock(); i.mu.Unlock(); o.mu.Lock(); o.mu.Unlock() }

type account struct { // unknown: held at once
	mu        sync.Mutex
	ofAccount int
}

func transfer(from, to *account) { from.mu.Lock(); to.mu.Lock(); to.mu.Unlock(); from.mu.Unlock() }

type copied struct { // unknown: copied
	mu       sync.Mutex
	ofCopied int
}

func (c *copied) snapshot() copied { c.mu.Lock(); defer c.mu.Unlock(); return *c }

type reset struct { // unknown: overwritten
	mu      sync.Mutex
	ofReset int
}

func (r *reset) clear() { r.mu.Lock(); defer r.mu.Unlock(); *r = reset{} }

type replaced struct { // unknown: overwritten
	mu         *sync.Mutex
	ofReplaced int
}

func (r *replaced) clear() { r.mu.Lock(); r.mu = new(sync.Mutex); r.mu.Unlock() }

type built struct { // holds
	mu sync.Mutex
	n  int
}

func build() built              { return built{mu: sync.Mutex{}, n: 1} }
func (b *built) report()        { b.mu.Lock(); defer b.mu.Unlock(); fmt.Println(b.n) }
func (b *built) String() string { b.mu.Lock(); defer b.mu.Unlock(); return fmt.Sprint(b.n) }

type observer interface{ changed() }

type observed struct { // unknown: not followed
	mu       sync.Mutex
	observer observer
}

func (o *observed) set()     { o.mu.Lock(); defer o.mu.Unlock(); o.observer.changed() }
func (o *observed) changed() { o.mu.Lock(); defer o.mu.Unlock() }
func (o *observed) watch()   { o.observer = o }

type sink interface{ put(int) }
type drop struct{}

func (drop) put(int) {}

type sunk struct { // holds
	mu   sync.Mutex
	sink sink
}

func (s *sunk) set()  { s.mu.Lock(); defer s.mu.Unlock(); s.sink.put(1) }
func (s *sunk) mute() { s.sink = drop{} }

type sorted struct { // unknown: not followed
	mu    sync.Mutex
	items []int
}

func (s *sorted) at(i int) int { s.mu.Lock(); defer s.mu.Unlock(); return s.items[i] }
func (s *sorted) sort() {
	s.mu.Lock()
	defer s.mu.Unlock()
	sort.Slice(s.items, func(i, j int) bool { return s.at(i) < s.at(j) })
}

type sortedWell struct { // holds
	well  bool
	mu    sync.Mutex
	items []int
}

func (s *sortedWell) sort() {
	s.mu.Lock()
	defer s.mu.Unlock()
	sort.Slice(s.items, func(i, j int) bool { return s.items[i] < s.items[j] })
}

type encoded struct { // unknown: not followed
	mu        sync.Mutex
	ofEncoded int
}

func (e *encoded) MarshalJSON() ([]byte, error) { e.mu.Lock(); defer e.mu.Unlock(); return nil, nil }
func (e *encoded) save()                        { e.mu.Lock(); defer e.mu.Unlock(); json.Marshal([]*encoded{e}) }

type buffered struct { // unknown: not followed
	mu  sync.Mutex
	out *bufio.Writer
}

func (b *buffered) Write(p []byte) (int, error) { b.mu.Lock(); defer b.mu.Unlock(); return len(p), nil }
func (b *buffered) open()                       { b.out = bufio.NewWriter(b) }
func (b *buffered) flush()                      { b.mu.Lock(); defer b.mu.Unlock(); b.out.Flush() }

type Visited struct { // unknown: not followed
	mu        sync.Mutex
	ofVisited int
}

func (v *Visited) Each(visit func(int8)) { v.mu.Lock(); defer v.mu.Unlock(); visit(1) }

type waiting struct { // unknown: waits for another
	mu        sync.Mutex
	ofWaiting int
}

func (w *waiting) wait() {
	done := make(chan bool)
	w.mu.Lock()
	defer w.mu.Unlock()
	go func() { w.mu.Lock(); w.mu.Unlock(); close(done) }()
	<-done
}

type Forgotten struct { // unknown: not in view
	mu          sync.Mutex
	ofForgotten int
}

func (f *Forgotten) Get() { f.mu.Lock() }

type Unheld struct { // unknown: not in view
	mu       sync.Mutex
	ofUnheld int
}

func (u *Unheld) release() { u.mu.Unlock() }
func (u *Unheld) use()     { u.mu.Lock(); u.release() }
func (u *Unheld) misuse()  { u.use(); go func() { u.release() }() }

var misuses = []func(*Unheld){(*Unheld).misuse}

type unguarded struct { // unknown: recovered
	bare  bool
	mu    sync.Mutex
	items []int
}

func (u *unguarded) first() { u.mu.Lock(); println(u.items[0]); u.mu.Unlock() }
func (u *unguarded) try()   { defer func() { recover() }(); u.first() }

type polling struct { // unknown: never go on
	mu     sync.Mutex
	rounds int
}

func (p *polling) run() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		p.rounds++
	}
}

type teed struct { // unknown: not followed
	mu     sync.Mutex
	source io.ByteReader
	copier io.Reader
}

type teedWriter struct{ to *teed }

func (w teedWriter) Write(p []byte) (int, error) {
	w.to.mu.Lock()
	defer w.to.mu.Unlock()
	return len(p), nil
}
func (t *teed) open(r io.Reader) { t.copier = io.TeeReader(r, teedWriter{t}) }
func (t *teed) read()            { t.mu.Lock(); defer t.mu.Unlock(); t.copier.Read(nil) }

type flagged struct { // unknown: not followed
	mu        sync.Mutex
	ofFlagged int
}

func (f *flagged) set(string) error { f.mu.Lock(); defer f.mu.Unlock(); return nil }
func (f *flagged) declare()         { flag.Func("level", "", f.set) }
func (f *flagged) parse()           { f.mu.Lock(); defer f.mu.Unlock(); flag.Parse() }

type Logged struct { // holds
	mu     sync.Mutex
	logger *log.Logger
}

func (l *Logged) Note() { l.mu.Lock(); defer l.mu.Unlock(); l.logger.Println("noted") }

type mixedUp struct { // unknown: unevenly
	mu        sync.Mutex
	ofMixedUp int
}

func mixUp(all []mixedUp, i, j int) { all[i].mu.Lock(); all[j].mu.Unlock() }

type sharded struct { // holds
	mu   sync.Mutex
	hits int
}

func hit(all []sharded, i int) {
	all[i%len(all)].mu.Lock()
	all[i%len(all)].hits++
	all[i%len(all)].mu.Unlock()
}

type spinning struct { // unknown: waits for another
	mu    sync.Mutex
	ready atomic.Bool
}

func (s *spinning) isReady() bool { return s.ready.Load() }
func (s *spinning) wait() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.isReady() {
	}
}

type patient struct { // holds
	mu   sync.Mutex
	done bool
}

func (p *patient) wait() {
	p.mu.Lock()
	for !p.done {
		p.mu.Unlock()
		time.Sleep(time.Second)
		p.mu.Lock()
	}
	p.mu.Unlock()
}

type pulled struct { // unknown: never go on
	mu       sync.Mutex
	ofPulled int
}

func (p *pulled) all(yield func(int16) bool) { p.mu.Lock(); defer p.mu.Unlock(); println(yield != nil) }
func (p *pulled) pull()                      { iter.Pull(p.all) }

type zeroed struct { // unknown: by reflection
	mu       sync.Mutex
	ofZeroed int
}

func (z *zeroed) clear() { z.mu.Lock(); defer z.mu.Unlock(); reflect.ValueOf(z).Elem().SetZero() }

type bound struct { // unknown: as a value
	mu      sync.Mutex
	ofBound int
}

func (b *bound) twice() { b.mu.Lock(); lock := b.mu.Lock; lock(); b.mu.Unlock() }

type Lent struct { // unknown: not in view
	mu     sync.Mutex
	ofLent int
}

func (l *Lent) Begin() { l.mu.Lock() }
func (l *Lent) End()   { l.mu.Unlock() }

type Frozen struct { // unknown: not in view
	mu       sync.Mutex
	ofFrozen int
}

func (f *Frozen) Freeze() (thaw func()) {
	f.mu.Lock()
	return func() { f.mu.Unlock() }
}

type Timer struct{ Commands chan int }

type commanded struct { // unknown: waits for another
	mu          sync.Mutex
	ofCommanded int
}

// Only the standard library's timers end a wait by themselves.
func (c *commanded) next(t *Timer) int { c.mu.Lock(); defer c.mu.Unlock(); return <-t.Commands }
