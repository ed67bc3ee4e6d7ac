package gen

import (
	"fmt"
	"math/rand"
	"slices"
	"strings"
)

var locks, takers, bystanders = load("locks"), load("takers"), load("bystanders")

// How a goroutine stays where it is. The last of them runs.
var blocks = []string{"<-never", "time.Sleep(time.Hour)", "select {\ncase <-never:\ncase <-time.After(time.Hour):\n}",
	"unwritten.Read(make([]byte, 1))", "unfinished.Wait()", "never2 <- s", "descend(40)",
	"for yes() {\ntime.Sleep(20 * time.Millisecond)\n}", "spin()"}

// A HolderScene is one lock with one waiter, whose function is Waiter. The program prints the ids of its holders.
type HolderScene struct {
	Waiter, Parts string
	Lines         []int // That lock, in the function that took it last.
}

const holdersPrelude = `package main

import ("fmt"; "os"; "reflect"; "runtime"; "strings"; "sync"; "sync/atomic"; "time")

var (
	one = 1
	never, never2, arrivals = make(chan bool), make(chan any), make(chan bool)
	unwritten, unclosed, _ = os.Pipe()
	unfinished sync.WaitGroup
	kept, stop atomic.Value
	_ = reflect.ValueOf
)

//go:noinline
func yes() bool { return stop.Load() == nil }
//go:noinline
func keep(value any) { kept.Store(&value) }
//go:noinline
func call(f func()) { if yes() { f() } }
//go:noinline
func around(before, f, after func()) { before(); f(); after() }
//go:noinline
func same[T any](value *T) *T { return map[int]*T{1: value}[one] }
//go:noinline
func spin() { for stop.Load() == nil {} }
func descend(depth int) { if depth == 0 { <-never } else { descend(depth - 1) } }
func arrive() { arrivals <- true }

// start returns the goroutine's id, once it has arrived.
func start(f func()) string {
	id := make(chan string, 1)
	go func() {
		heading := make([]byte, 32)
		id <- strings.Fields(string(heading[:runtime.Stack(heading, false)]))[1]
		f()
	}()
	<-arrivals
	return <-id
}
`

type holderWriter struct {
	random *rand.Rand
	spins  bool
}

func (w *holderWriter) choose(parts []part, unfit ...string) part {
	for {
		if p := parts[w.random.Intn(len(parts))]; !slices.ContainsFunc(unfit, p.has) {
			return p
		}
	}
}

// Only one goroutine of a program runs all the time.
func (w *holderWriter) block() string {
	index := w.random.Intn(len(blocks))
	if index == len(blocks)-1 && w.spins {
		index = 0
	}
	w.spins = w.spins || index == len(blocks)-1
	return blocks[index]
}

func (w *holderWriter) onceScene() (code, parts string) {
	return `type owner$ struct { n int; once sync.Once }
func (s *owner$) hold() {
	s.once.Do(func() { // takes
		arrive()
		` + w.block() + `
	})
}
func (s *owner$) wait$() { s.once.Do(func() {}); keep(s) }
func scene$() []string {
	start(new(owner$).hold)
	s := new(owner$)
	holders := []string{start(s.hold)}
	go s.wait$()
	return holders
}
`, "once"
}

func (w *holderWriter) lockScene() (code, parts string) {
	lock := w.choose(locks)
	kind := []string{"Mutex", "Mutex", "RWMutex", "readers"}[w.random.Intn(4)]
	var unfit []string
	if lock.has("locker") {
		kind, unfit = strings.Replace(kind, "readers", "RWMutex", 1), []string{"tries"}
	}
	taker, bystander := w.choose(takers, unfit...), w.choose(bystanders, unfit...)
	prefix, wait, holders := "", "Lock", 1
	if kind == "readers" {
		prefix, holders = "R", 1+w.random.Intn(3)
	} else if kind == "RWMutex" && !lock.has("locker") && w.random.Intn(2) == 0 {
		wait = "RLock"
	}
	// With the true holder gone, nothing contradicts a wrong one.
	leaks := w.random.Intn(5) == 0
	steps := []string{"s := new$()", "var holders []string"}
	if !lock.has("single") {
		steps = append(steps, "start(new$().hold)")
	}
	take := strings.Repeat("holders = append(holders, start(s.hold))\n", holders)
	if leaks {
		take = "start(func() { MU.LOCK(); arrive() })"
	}
	if bystander.has("late") {
		steps = append(steps, take, "start(s.stand)")
	} else {
		steps = append(steps, "start(s.stand)", take)
	}
	code = lock.code + strings.ReplaceAll(taker.code, "BLOCK", w.block()) + strings.ReplaceAll(bystander.code, "BLOCK", w.block()) +
		"func (s *owner$) wait$() { MU." + wait + "(); keep(s) }\n" +
		"func scene$() []string {\n" + strings.Join(steps, "\n") + "\ngo s.wait$()\nreturn holders\n}\n"
	code = strings.NewReplacer("MU", lock.name, "UNLOCK", prefix+"Unlock", "LOCK", prefix+"Lock", "TRY", "Try"+prefix+"Lock",
		"KIND", "sync."+strings.Replace(kind, "readers", "RWMutex", 1)).Replace(code)
	return code, fmt.Sprintf("%s %s, %s, beside %s", kind, lock.name, taker.name, bystander.name)
}

// Holders writes a program in which each of count locks has a waiter, and known holders or none. It prints a line for
// each scene, with its holders' ids, and then READY.
func Holders(seed int64, count int) (source string, scenes []HolderScene) {
	writer := holderWriter{random: rand.New(rand.NewSource(seed))}
	var text strings.Builder
	text.WriteString(holdersPrelude)
	calls := ""
	for number := range count {
		write := writer.lockScene
		if writer.random.Intn(20) == 0 {
			write = writer.onceScene
		}
		code, parts := write()
		suffix := fmt.Sprint("_", number)
		code = strings.ReplaceAll(fmt.Sprintf("\n// Scene %d: %s\n%s", number, parts, code), "$", suffix)
		scene := HolderScene{Waiter: fmt.Sprintf("main.(*owner%s).wait%[1]s", suffix), Parts: strings.ReplaceAll(parts, "$", "")}
		first := strings.Count(text.String(), "\n") + 1
		for index, line := range strings.Split(code, "\n") {
			if strings.HasSuffix(line, "// takes") {
				scene.Lines = append(scene.Lines, first+index)
			}
		}
		text.WriteString(code)
		scenes = append(scenes, scene)
		calls += fmt.Sprintf("scene%s,", suffix)
	}
	fmt.Fprintf(&text, `
func main() {
	unfinished.Add(1)
	for _, scene := range []func() []string{%s} {
		fmt.Println(strings.Join(scene(), " "))
	}
	time.Sleep(200 * time.Millisecond)
	fmt.Println("READY")
	time.Sleep(time.Hour)
	keep(unclosed)
}
`, calls)
	return text.String(), scenes
}
