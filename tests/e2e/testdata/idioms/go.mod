module idioms

go 1.22
