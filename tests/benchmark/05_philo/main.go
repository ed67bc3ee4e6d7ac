// Two diners each want both of two forks, and may get one each.
//
// classic: NNYY
// default: NNYY
package main

import "fmt"

func lay(table chan<- int) { table <- 1 }

func dine(name string, table chan int) {
	for {
		first, second := <-table, <-table
		fmt.Println(name, "eats")
		table <- first
		table <- second
	}
}

func main() {
	table := make(chan int)
	go lay(table)
	go lay(table)
	go dine("guest", table)
	dine("host", table)
}
