module chanwatch/examples

go 1.22
