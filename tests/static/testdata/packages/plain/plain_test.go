package plain

import "testing"

func TestDrain(t *testing.T) {
	if Size() == 0 {
		drain(nil)
	}
}
