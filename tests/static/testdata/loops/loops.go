// Package loops has a `// want VERDICT "part of the reason"` comment on the first line of each loop. The word "plain"
// after the verdict says that it must come without the solver, and "unbounded:VERDICT" gives the papers' verdict where
// that differs.
package loops

import "os"

func Counted(c chan int, n int) {
	for i := 0; i < n; i++ { // want terminates plain "counts up to n"
		c <- i
	}
	for i := n; i > 0; i-- { // want terminates plain "counts down to 0"
		c <- i
	}
	for i := 0; i <= 100; i += 7 { // want terminates plain
		c <- i
	}
	// SSA gives a range over an integer no position, so it is known by its body.
	for i := range n {
		c <- i // want terminates plain
	}
}

func Ranges(c chan int, items []int, text string, table map[int]int) {
	for _, item := range items { // want terminates plain "len(items)"
		c <- item
	}
	for i := len(items) - 1; i >= 0; i-- { // want terminates plain
		c <- i
	}
	for i := 0; i < len(items); i += 2 { // want terminates plain
		c <- i
	}
	for _, letter := range text { // want terminates plain "ranges over text"
		c <- int(letter)
	}
	for key := range table { // want terminates plain
		table[key] = 0
	}
	for key := range table { // want unknown "add to the map"
		table[key+1] = 0
	}
	for item := range c { // want unknown "channel"
		println(item)
	}
}

func CapturedCounter(c chan int, n int) {
	for i := 0; i < n; i++ { // want terminates plain "i counts up"
		go func() { c <- i }()
	}
	for i := 0; i < n; i++ { // want unknown "may change"
		func() { i-- }()
	}
}

func CapturedBound(c chan int, n, m int) {
	step := 0
	go func() {
		for i := 0; i < n; i++ { // want terminates plain
			c <- i
		}
		for i := 0; i < m; i++ { // want unknown "m, which may change"
			c <- i
		}
		for i := 0; i < 5; i += step { // want diverges
			c <- i
		}
	}()
	m++
}

type queue struct {
	size int
	next *queue
}

func Fields(q *queue, c chan int) (sum int) {
	for i := 0; i < q.size; i++ { // want terminates plain "q.size"
		sum += i
	}
	for i := 0; i < q.size; i++ { // want unknown "q.size, which may change"
		q.next.size++
	}
	for i := 0; i < q.size; i++ { // want unknown "may change"
		c <- i
	}
	for ; q != nil; q = q.next { // want unknown "memory"
		sum++
	}
	return sum
}

// Row 16 of the benchmark.
func WrongWay(c chan int) {
	for i := 0; i < 10; i-- { // want diverges "i = 0 it never ends, or only when a 64-bit integer overflows"
	}
	c <- 1
}

func WrongWayToAnyBound(n int) {
	for i := 0; i < n; i-- { // want diverges
	}
}

func ForgottenStep(c chan int) {
	for i := 0; i < 3; { // want diverges "once it starts"
		c <- i
	}
}

func Endless(c, d chan int) {
	for i := 0; ; i++ { // want diverges plain "no way out"
		select {
		case c <- i:
		case <-d:
		}
	}
}

func UnsignedIsNeverNegative(n uint) {
	for i := n; i >= 0; i-- { // want diverges
	}
}

func EveryByte(last byte) {
	for b := byte(0); b < last; b++ { // want terminates plain
	}
	for b := byte(0); b <= last; b++ { // want may-diverge "last = 255"
	}
	for b := byte(0); b <= 255; b++ { // want diverges
	}
}

func UpToTheLargest(n int) {
	for i := 1; i <= n; i++ { // want unknown unbounded:terminates "unless a 64-bit integer overflows"
	}
}

func Strides(n, step int) {
	for i := 0; i != 10; i += 2 { // want terminates "ranking function"
	}
	for i := 0; i < 10; i += step { // want may-diverge "step = 0"
	}
	for i := 0; i != n; i++ { // want may-diverge "n = -"
	}
	for i := 0; i != 11; i += 2 { // want diverges
	}
}

func GuardedStride(step int) {
	if step < 1 || step > 100 {
		return
	}
	for i := 0; i < 1000; i += step { // want terminates "ranking function"
	}
}

func Doubling() {
	for i := 1; i < 1000; i *= 2 { // want terminates
	}
	for i := 1; i > 0; i *= 2 { // want unknown unbounded:diverges
	}
	for i := 0; i < 1000; i *= 2 { // want diverges
	}
}

func Digits(n int, bits uint64) {
	for ; n != 0; n /= 10 { // want terminates
	}
	for ; bits != 0; bits >>= 1 { // want terminates
	}
}

func ShiftOfANegative(n int) {
	for ; n != 0; n >>= 1 { // want may-diverge "n = -1"
	}
}

func Euclid(a, b int) int {
	for b != 0 { // want terminates "|"
		a, b = b, a%b
	}
	return a
}

func Search(items []int, wanted int) int {
	low, high := 0, len(items)
	for low < high { // want terminates
		if middle := low + (high-low)/2; items[middle] < wanted {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

func NeverArrives(n int) int {
	low, high := 0, n
	for low < high { // want diverges
		low = low + (high-low)/2
	}
	return low
}

func BrokenSearch(n, wanted int) int {
	low, high := 0, n
	for low < high { // want may-diverge
		if middle := low + (high-low)/2; middle < wanted {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

func Lexicographic(rows, columns int, next func() int) {
	for rows > 0 { // want terminates "lexicographic"
		if columns > 0 {
			columns--
		} else {
			rows, columns = rows-1, next()
		}
	}
}

func Flag(n int) {
	for i, done := 0, false; !done; {
		if i >= n { // want terminates "lexicographic"
			done = true
		} else {
			i++
		}
	}
}

func Shrinking(c chan byte, data []byte, text string) {
	for len(data) > 0 { // want terminates "len("
		c <- data[0]
		data = data[1:]
	}
	for text != "" { // want terminates
		text = text[:len(text)-1]
	}
}

func WorkList(work []int, more func() []int) {
	for i := 0; i < len(work); i++ { // want unknown
		work = append(work, more()...)
	}
}

func Words(text string) (words int) {
	for i := 0; i < len(text); i++ { // want terminates "ranking function"
		for i < len(text) && text[i] != ' ' { // want terminates plain
			i++
		}
		words++
	}
	return words
}

func InnerLoopUndoesTheOuter(n int) {
	for i := 0; i < n; i++ { // want may-diverge
		for i > 0 { // want terminates plain
			i--
		}
	}
}

func SkippedStep(n int, skip func() bool) {
	for i := 0; i < n; { // want unknown
		if skip() {
			continue
		}
		i++
	}
}

func OtherWaysOut(items []int, more func() bool) {
	for more() { // want unknown "the call on line"
	}
	for i := 0; i < 10; i-- { // want terminates
		items[i] = 0
	}
}

func Exits() {
	for i := 0; ; i++ { // want terminates
		if i == 10 {
			os.Exit(0)
		}
	}
}

func Collatz(n int) {
	for n > 1 { // want unknown
		if n%2 == 0 {
			n /= 2
		} else {
			n = 3*n + 1
		}
	}
}

func Tangled(n int) {
	if n > 5 { // want unknown "goto"
		goto middle
	}
top:
	n--
middle:
	if n > 0 {
		goto top
	}
}
