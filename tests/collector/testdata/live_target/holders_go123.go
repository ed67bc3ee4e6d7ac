//go:build go1.23

package main

import "iter"

var resume func() (int, bool)

func init() {
	morePlaces = append(morePlaces, func() {
		resume, _ = iter.Pull(func(yield func(int) bool) {
			channel := awaited("held-by-coroutine")
			yield(0)
			close(channel)
		})
		resume()
	})
}
