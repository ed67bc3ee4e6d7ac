package plain

func Size() int { return 100 }

func unused() {}

func drain(c chan int) { <-c }
