module example.com/edits

go 1.21
