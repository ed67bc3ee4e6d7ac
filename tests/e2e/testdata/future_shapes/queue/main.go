// Package queue is a library, so its users are futures with no function.
package queue

import "sync/atomic"

var served int64

//chanwatch:future buffer
func Buffer(size int, in <-chan int, out chan<- int) {
	var queue []int
	for in != nil || len(queue) > 0 {
		var accept <-chan int
		var offer chan<- int
		var next int
		if len(queue) < size {
			accept = in
		}
		if len(queue) > 0 {
			offer, next = out, queue[0]
		}
		select {
		case v, ok := <-accept:
			if ok {
				queue = append(queue, v)
			} else {
				in = nil
			}
		case offer <- next:
			queue = queue[1:]
			atomic.AddInt64(&served, 1)
		}
	}
	close(out)
}
