module released

go 1.24
