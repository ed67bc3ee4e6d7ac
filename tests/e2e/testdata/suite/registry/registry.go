// Package registry keeps every subscriber's channel, so only the source shows that nothing will send on one.
package registry

var subscribers []chan string

func Subscribe() <-chan string {
	news := make(chan string)
	subscribers = append(subscribers, news)
	return news
}

func Count() int { return len(subscribers) }
