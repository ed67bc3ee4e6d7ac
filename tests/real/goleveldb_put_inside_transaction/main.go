// An open goleveldb transaction owns the database's write token, a slot in a channel. A write to the database itself,
// made before the commit by the goroutine that would commit, waits for that token.
package main

import (
	"log"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/storage"

	"service"
)

type accounts struct{ db *leveldb.DB }

func open() service.Instance {
	db, err := leveldb.Open(storage.NewMemStorage(), nil)
	if err != nil {
		log.Fatal(err)
	}
	return &accounts{db}
}

func (a *accounts) note(event string) error {
	return a.db.Put([]byte("last event"), []byte(event), nil)
}

func (a *accounts) Work() {
	if err := a.note("visit"); err != nil {
		log.Print(err)
	}
}

func (a *accounts) Break() {
	if err := a.deposit(); err != nil {
		log.Print(err)
	}
}

// deposit notes the event through the database rather than through its transaction.
func (a *accounts) deposit() error {
	change, err := a.db.OpenTransaction()
	if err != nil {
		return err
	}
	defer change.Discard()
	if err := change.Put([]byte("balance"), []byte("10"), nil); err != nil {
		return err
	}
	if err := a.note("deposit"); err != nil {
		return err
	}
	return change.Commit()
}

func (a *accounts) Close() { a.db.Close() }

func main() { service.Run(open) }
