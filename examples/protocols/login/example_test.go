package login

import "fmt"

//go:generate chanwatch protocol generate login.scr --output .

func service(s Service1) ServiceEnd {
	granted, end := s.SendLogin().ReceiveVerdict()
	fmt.Println("granted:", granted)
	return end
}

func client(s Client1) ClientEnd {
	switch request := s.Receive().(type) {
	case Client1Login:
		return request.Next.SendPassword("open sesame")
	default:
		return request.(Client1Cancel).Next.SendQuit()
	}
}

func authority(s Authority1) AuthorityEnd {
	switch attempt := s.Receive().(type) {
	case Authority1Password:
		return attempt.Next.SendVerdict(attempt.Secret == "open sesame")
	default:
		return attempt.(Authority1Quit).Next
	}
}

func Example() {
	Run(service, client, authority)
	// Output: granted: true
}
