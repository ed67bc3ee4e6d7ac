module oldest

go 1.21
