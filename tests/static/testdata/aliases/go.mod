module aliases

go 1.23
