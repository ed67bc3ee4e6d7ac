package gen

import (
	"fmt"
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

// A kit holds the choices for each role in a scenario of instances.
type kit struct{ targets, waiters, guards, carriers, releases []part }

var wholeKit = kit{
	load("targets"), everything.waiters, load("guards"),
	slices.Concat(load("routes"), everything.carriers), slices.Concat(load("holders"), everything.releases),
}

func (k kit) each(change func([]part) []part) kit {
	return kit{change(k.targets), change(k.waiters), change(k.guards), change(k.carriers), change(k.releases)}
}

func (k kit) without(unwanted func(part) bool) kit {
	return k.each(func(parts []part) []part { return slices.DeleteFunc(slices.Clone(parts), unwanted) })
}

// kitFor drops the parts that the Go release cannot build, or that need the collector to be in the other state.
func kitFor(release int, noCollector bool) kit {
	unfit := map[bool]string{false: "no-collector", true: "collector"}[noCollector]
	return wholeKit.without(func(p part) bool { return p.release("go") > release || p.has(unfit) })
}

// randomKit allows reflection and unsafe to one program in four, since they make the proof give up.
func randomKit(release int, noCollector bool, random *rand.Rand) kit {
	opaque := random.Intn(4) == 0
	k := kitFor(release, noCollector).without(func(p part) bool { return p.has("opaque") && !opaque })
	return k.each(func(parts []part) []part {
		// Few programs may have these, so those that may, do.
		rare := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return !p.has("opaque") && !p.has("no-collector") })
		if len(rare) > 3 {
			rare = someOf(rare, random)
		}
		return append(rare, someOf(parts, random)...)
	})
}

// A journey takes a value to the goroutine that uses it.
type journey struct {
	held    []part // Packed at the start, so that the proof must read them from memory.
	release part
	later   []part // Packed and opened after the release's delay, so that the proof must foresee them.
}

// A route is the source of a journey.
type route struct {
	Suffix, Name string
	Carrier      string // The outermost carrier's type.
	Pack, Open   string // Expressions that wrap the value v and unwrap the carrier c.
	Code         string
}

func (j journey) route(suffix, value string) route {
	r := route{Suffix: suffix, Carrier: value, Pack: "v", Open: "c"}
	var names []string
	for layer, carrier := range j.held {
		own := fmt.Sprintf("%s_held%d", suffix, layer)
		r.Code += carrier.instance(own, r.Carrier)
		r.Carrier, r.Pack = "carrier_"+own, "pack_"+own+"("+r.Pack+")"
		names = append(names, carrier.name)
	}
	for layer := range j.held {
		r.Open = fmt.Sprintf("open_%s_held%d(%s)", suffix, len(j.held)-1-layer, r.Open)
	}
	r.Code += j.release.instance(suffix, r.Carrier)
	names = append(names, "["+j.release.name+"]")
	for layer, carrier := range j.later {
		own := fmt.Sprintf("%s_later%d", suffix, layer)
		r.Code += carrier.instance(own, value)
		r.Open = "open_" + own + "(pack_" + own + "(" + r.Open + "))"
		names = append(names, carrier.name)
	}
	r.Name = strings.Join(names, " > ")
	return r
}

// A barrier is a guard, and the way that its key goes. With no journey, the releaser lifts it after one failed try.
type barrier struct {
	guard   part
	journey *journey
}

// A plan is a scenario of instances: each has a waiter, and a journey leads to the chosen one alone.
type plan struct {
	target, waiter part
	barriers       []barrier
	journey        journey

	Instances, Chosen int
	SiblingQuarters   int // How many quarters of the hold pass before the others are released.
	ReleaserQuarters  int // Likewise, before the releaser comes to the guards.
}

func (k kit) randomScenario(id int, random *rand.Rand) scenario {
	pick := func(parts []part) part { return parts[random.Intn(len(parts))] }
	carriers := func(most int) []part {
		parts := make([]part, random.Intn(most+1))
		for i := range parts {
			parts[i] = pick(k.carriers)
		}
		return parts
	}
	p := plan{
		target: pick(k.targets), waiter: pick(k.waiters), journey: journey{carriers(3), pick(k.releases), carriers(2)},
		Instances: 2 + random.Intn(3), SiblingQuarters: 2 * random.Intn(3), ReleaserQuarters: 4,
	}
	p.Chosen = random.Intn(p.Instances)
	for range random.Intn(3) {
		b := barrier{guard: pick(k.guards)}
		if b.guard.has("blocks") || random.Intn(4) != 0 {
			b.journey = &journey{carriers(2), pick(k.releases), carriers(1)}
			p.ReleaserQuarters = []int{1, 4}[random.Intn(2)]
		}
		p.barriers = append(p.barriers, b)
	}
	return p.compose(id)
}

var instancesTemplate = template.Must(template.ParseFS(files, "parts/instances.tmpl"))

func (p plan) compose(id int) scenario {
	type guard struct {
		Suffix string
		Plain  bool
		Route  *route
	}
	suffix := strconv.Itoa(id)
	self := "instance_" + suffix
	releaser := p.journey.route(suffix+"_way", "*"+self)
	name := fmt.Sprintf("%d: %s (%s) by %s", id, p.target.name, p.waiter.name, releaser.Name)
	code := p.target.instance(suffix, "") + p.waiter.instance(suffix, "") + releaser.Code

	try := "finish_" + suffix
	var guards []guard
	for i, b := range p.barriers {
		g := guard{Suffix: fmt.Sprintf("%d_guard%d", id, i), Plain: b.guard.has("plain")}
		code += strings.NewReplacer("SELF", self, "NEXT", try).Replace(b.guard.instance(g.Suffix, ""))
		try = "try_" + g.Suffix
		name += "; behind " + b.guard.name
		if b.journey != nil {
			r := b.journey.route(g.Suffix+"_way", "key_"+g.Suffix)
			g.Route = &r
			code += r.Code
			name += " by " + r.Name
		}
		guards = append(guards, g)
	}

	var text strings.Builder
	data := map[string]any{
		"ID": id, "Plan": p, "Releaser": releaser, "Guards": guards, "Try": try, "Detach": p.journey.release.has("collector"),
	}
	if err := instancesTemplate.Execute(&text, data); err != nil {
		panic(err)
	}
	return scenario{ID: id, Name: name, Code: text.String() + code}
}
