module goleveldb_put_inside_transaction

go 1.22

require (
	github.com/syndtr/goleveldb v1.0.0
	service v0.0.0
)

require github.com/golang/snappy v0.0.0-20180518054509-2e65f85255db // indirect

replace service => ../service
