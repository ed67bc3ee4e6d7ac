// In this version of Logrus, deriving an entry with WithField takes the logger's mutex, and hooks run under that
// mutex. A hook that derives an entry blocks itself and all later logging.
package main

import (
	"io"

	"github.com/sirupsen/logrus"

	"service"
)

type journal struct{ logger *logrus.Logger }

// urgency marks errors for the pager.
type urgency struct{}

func (urgency) Levels() []logrus.Level { return []logrus.Level{logrus.ErrorLevel} }

func (urgency) Fire(entry *logrus.Entry) error {
	entry.Data = entry.WithField("page", true).Data
	return nil
}

func open() service.Instance {
	logger := logrus.New()
	logger.SetOutput(io.Discard)
	logger.AddHook(urgency{})
	return &journal{logger}
}

func (j *journal) Work()  { j.logger.WithField("status", 200).Info("served") }
func (j *journal) Break() { j.logger.Error("disk is full") }
func (j *journal) Close() { j.logger.Info("stopping") }

func main() { service.Run(open) }
