module zookeeper_request_after_close

go 1.22

require (
	github.com/dubbogo/go-zookeeper v1.0.0
	service v0.0.0
)

replace service => ../service
