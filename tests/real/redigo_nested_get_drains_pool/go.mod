module redigo_nested_get_drains_pool

go 1.22

require (
	github.com/garyburd/redigo v1.0.0
	service v0.0.0
)

replace service => ../service
