// This program plays login.scr through the generated package.
package main

import (
	"fmt"

	"chanwatch/examples/protocols/login"
)

//go:generate chanwatch protocol generate ../login.scr --output ..

func service(s login.Service1) login.ServiceEnd {
	granted, end := s.SendLogin().ReceiveVerdict()
	fmt.Println("granted:", granted)
	return end
}

func client(s login.Client1) login.ClientEnd {
	switch request := s.Receive().(type) {
	case login.Client1Login:
		return request.Next.SendPassword("open sesame")
	default:
		return request.(login.Client1Cancel).Next.SendQuit()
	}
}

func authority(s login.Authority1) login.AuthorityEnd {
	switch attempt := s.Receive().(type) {
	case login.Authority1Password:
		return attempt.Next.SendVerdict(attempt.Secret == "open sesame")
	default:
		return attempt.(login.Authority1Quit).Next
	}
}

func main() {
	login.Run(service, client, authority)
}
