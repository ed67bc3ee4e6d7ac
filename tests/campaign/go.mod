module chanwatch/tests/campaign

go 1.24
