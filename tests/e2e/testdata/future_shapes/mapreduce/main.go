package main

import "fmt"

//chanwatch:future mapper
func mapper(part []int, out chan<- int) {
	sum := 0
	for _, v := range part {
		sum += v
	}
	out <- sum
}

//chanwatch:future main
func run(n int) int {
	data := make([]int, n)
	for i := range data {
		data[i] = min(i, 3)
	}
	out := make(chan int, 2)
	go mapper(data[:n/2], out)
	go mapper(data[n/2:], out)
	return <-out + <-out
}

func main() { fmt.Println(run(4)) }
