module logrus_hook_adds_field

go 1.22

require (
	github.com/sirupsen/logrus v1.5.0
	service v0.0.0
)

require (
	github.com/konsorten/go-windows-terminal-sequences v1.0.1 // indirect
	golang.org/x/sys v0.0.0-20190422165155-953cdadca894 // indirect
)

replace service => ../service
