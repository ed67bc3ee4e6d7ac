module chanwatch/tests/services

go 1.22
