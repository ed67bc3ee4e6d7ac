module chanwatch/tests/e2e

go 1.24
