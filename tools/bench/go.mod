module chanwatch/bench

go 1.26
