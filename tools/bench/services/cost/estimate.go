package main

import (
	"fmt"
	"math"
)

// A comparison is the share of throughput that an observer takes, with a 95% interval.
type comparison struct {
	loss, low, high float64
	plainRate       float64
}

func (c comparison) String() string {
	return fmt.Sprintf("%.1f%% (%.1f to %.1f)", 100*c.loss, 100*c.low, 100*c.high)
}

// slowdown is the time added to a request, as a share of the time that it takes unobserved.
func (c comparison) slowdown() float64 { return c.loss / (1 - c.loss) }

// estimate takes the geometric mean of each half's ratio of mean rates. A mean of the pairs' own ratios would misjudge
// a cost that comes in bursts. The variance is by the delta method, with pairs taken as independent.
func estimate(halves [2][]pair) comparison {
	var logRatio, variance, freedom, plainRate float64
	for _, pairs := range halves {
		n := float64(len(pairs))
		var mean pair
		for _, p := range pairs {
			mean.observed += p.observed / n
			mean.plain += p.plain / n
		}
		var squares float64
		for _, p := range pairs {
			residual := p.observed/mean.observed - p.plain/mean.plain
			squares += residual * residual
		}
		logRatio += math.Log(mean.observed/mean.plain) / 2
		variance += squares / (n - 1) / n / 4
		freedom += n - 1
		plainRate += mean.plain / 2
	}
	margin := studentQuantile(freedom) * math.Sqrt(variance)
	loss := func(logRatio float64) float64 { return 1 - math.Exp(logRatio) }
	return comparison{loss(logRatio), loss(logRatio + margin), loss(logRatio - margin), plainRate}
}

// studentQuantile is the 97.5% point of Student's t, by its series in 1/freedom: within 2% from 2 degrees on.
func studentQuantile(freedom float64) float64 {
	return 1.96 + (2.372+(2.823+(2.556+1.590/freedom)/freedom)/freedom)/freedom
}
