module futures

go 1.25
