// The tests edit copies of this program. Each function names one kind of thing, and main keeps them all alive.
package main

var (
	version string
	commit  = "unknown"

	requests = make(chan int)
	replies  = make(chan int)
	pair     struct{ left, right chan int }

	hook     = produce
	unset    func()
	handlers = []func(){produce, consume}
	chosen   = &requests
	routes   = &table{first: produce}
	pool     = &queues{idle: make(chan int)}
	limit    = 5_000_000

	worker runner = sender{}
	absent runner
	sink   any
)

type table struct{ first, second func() }

type queues struct{ size, busy, idle, spare chan int }

type runner interface{ run() }

type sender struct{}

type receiver struct{}

func (sender) run() { produce() }

func (receiver) run() { consume() }

type job struct{ id int }

type task struct{ id int }

func (job) started() {}

type box[T any] struct{ value T }

//go:noinline
func (b box[T]) open() { sink = b.value }

//go:noinline
func produce() { requests <- 1 }

//go:noinline
func consume() { <-replies }

//go:noinline
func forward() { replies <- <-requests }

//go:noinline
func drainLeft() { <-pair.left }

//go:noinline
func call(f func()) { f() }

//go:noinline
func start() { call(produce) }

//go:noinline
func direct() { consume() }

//go:noinline
func allocate() { sink = new(job) }

//go:noinline
func choose() runner { return sender{} }

//go:noinline
func generic() { box[*job]{}.open() }

func amount() int { return 7 }

//go:noinline
func inlining() { replies <- amount() }

//go:noinline
func dispatch(n int) {
	switch n {
	case 0, 2, 4, 6, 9:
		produce()
	case 1, 3, 5, 7, 10:
		consume()
	}
}

//go:noinline
func classify() {
	switch sink.(type) {
	case error:
		produce()
	case runner:
		consume()
	case interface{ started() }:
		forward()
	}
}

//go:noinline
func useHook() { hook() }

//go:noinline
func useUnset() { unset() }

//go:noinline
func useHandlers() { handlers[1]() }

//go:noinline
func useChosen() { <-*chosen }

//go:noinline
func useRoutes() { routes.second() }

//go:noinline
func useWorker() { worker.run() }

//go:noinline
func useAbsent() { absent.run() }

//go:noinline
func useLimit() chan int { return make(chan int, limit) }

//go:noinline
func keep() {
	for _, value := range []any{new(job), new(task), runner(sender{}), runner(receiver{}), &pair, pool} {
		sink = value
	}
	call(consume)
	box[*job]{}.open()
	box[*task]{}.open()
}

func main() {
	println(version, commit)
	for _, f := range []func(){forward, drainLeft, start, direct, allocate, generic, inlining, classify, keep} {
		go f()
	}
	for _, f := range []func(){useHook, useUnset, useHandlers, useChosen, useRoutes, useWorker, useAbsent} {
		go f()
	}
	choose().run()
	dispatch(cap(useLimit()))
}
