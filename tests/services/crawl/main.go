// Crawl uses errgroup in two ways. One crawl's tasks wait for their group's context, which a slow failure cancels at
// last. The other's tasks fill the group's limit and then each wait for room to start one more, in a server that is
// still in use.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"
)

const limit = 2

type crawler struct {
	tasks   errgroup.Group
	started sync.WaitGroup
}

var site = &crawler{}

func (c *crawler) visit() error {
	c.started.Done()
	c.started.Wait()
	c.tasks.Go(func() error { return nil }) // stuck: no room
	return nil
}

func (c *crawler) crawl() {
	c.tasks.SetLimit(limit)
	c.started.Add(limit)
	for range limit {
		c.tasks.Go(c.visit)
	}
	fmt.Println(c.tasks.Wait()) // stuck: never done
}

func main() {
	go site.crawl()

	group, ctx := errgroup.WithContext(context.Background())
	for range 3 {
		group.Go(func() error {
			<-ctx.Done()
			return nil
		})
	}
	group.Go(func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		fmt.Println("ready")
		io.Copy(io.Discard, os.Stdin)
		return errors.New("out of input")
	})
	fmt.Println("released:", group.Wait())
}
