package gen

import (
	"fmt"
	"math/rand"
	"strconv"
	"strings"
)

// A scenario blocks some waiters, wraps the handle in carriers and hands it to a releaser.
type scenario struct {
	ID         int
	Name       string
	Waiters    int
	Carrier    string // The outermost carrier's type.
	Pack, Open string // Expressions that wrap the handle h and unwrap the carrier c.
	Code       string
}

func compose(id int, wait, waiter part, carriers []part, release part) scenario {
	suffix := strconv.Itoa(id)
	s := scenario{ID: id, Waiters: 1, Carrier: "handle_" + suffix, Pack: "h"}
	if wait.has("many") {
		s.Waiters = 3
	}
	s.Code = wait.instance(suffix, "") + waiter.instance(suffix, "")
	route := []string{wait.name + " (" + waiter.name + ")"}
	for layer, carrier := range carriers {
		own := fmt.Sprintf("%d_%d", id, layer)
		s.Code += carrier.instance(own, s.Carrier)
		s.Carrier = "carrier_" + own
		s.Pack = "pack_" + own + "(" + s.Pack + ")"
		s.Open += "open_" + own + "("
		route = append(route, carrier.name)
	}
	s.Open += "c" + strings.Repeat(")", len(carriers))
	s.Code += release.instance(suffix, s.Carrier)
	s.Name = suffix + ": " + strings.Join(append(route, release.name), " > ")
	return s
}

func (c catalogue) randomScenario(id int, random *rand.Rand) scenario {
	pick := func(parts []part) part { return parts[random.Intn(len(parts))] }
	carriers := make([]part, random.Intn(4))
	for i := range carriers {
		carriers[i] = pick(c.carriers)
	}
	return compose(id, pick(c.waits), pick(c.waiters), carriers, pick(c.releases))
}
