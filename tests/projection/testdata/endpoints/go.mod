module endpoints

go 1.22
