package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"chanwatch/tools/bench/services/internal/rig"
)

// A row's cell is empty for what was not measured.
type row struct {
	title string
	cell  func(*result) string
}

var rows = []row{
	{"requests a second", rateCell},
	{"loss (95% interval): nothing attached", lossCell("none")},
	{"loss (95% interval): default attach", lossCell("default")},
	{"loss (95% interval): --budget unlimited", lossCell("unlimited")},
	{"loss (95% interval): runtime/trace", lossCell("trace")},
	{"loss (95% interval): bpftrace", lossCell("bpftrace")},
	{"added to a request: --budget unlimited", addedCell("unlimited")},
	{"added to a request: bpftrace", addedCell("bpftrace")},
	{"unlimited / bpftrace", ofBpftraceCell},
	{"accounted cost: default attach", accountedCell},
	{"binary", func(r *result) string { return fmt.Sprintf("%.0f MB", float64(r.Bytes)/rig.Megabyte) }},
	{"slowest attach, under load", attachCell},
	{"planted to proven", proofCell},
	{"findings not planted", surplusCell},
	{"infer: time, peak RSS", inferenceCell},
}

// plainRate is shared by all modes, so that their added times compare although the machine's speed drifts.
func (r *result) plainRate() (rate float64) {
	for _, c := range r.comparisons {
		rate += c.plainRate / float64(len(r.comparisons))
	}
	return rate
}

func rateCell(r *result) string {
	if len(r.comparisons) == 0 {
		return ""
	}
	return fmt.Sprintf("%.0f", r.plainRate())
}

func lossCell(mode string) func(*result) string {
	return func(r *result) string {
		if c, measured := r.comparisons[mode]; measured {
			return c.String()
		}
		return ""
	}
}

func addedCell(mode string) func(*result) string {
	return func(r *result) string {
		if c, measured := r.comparisons[mode]; measured {
			return fmt.Sprintf("%.1f µs", 1e6*c.slowdown()/r.plainRate())
		}
		return ""
	}
}

func ofBpftraceCell(r *result) string {
	if share, measured := r.ofBpftrace(); measured {
		return fmt.Sprintf("%.2f", share)
	}
	return ""
}

func accountedCell(r *result) string {
	if r.steady == nil || r.steady.Cost == nil {
		return ""
	}
	return fmt.Sprintf("%.2f%%", 100*r.steady.Cost.Share)
}

func attachCell(r *result) string {
	if len(r.attachTimes) == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f s", slices.Max(r.attachTimes).Seconds())
}

func proofCell(r *result) string {
	switch {
	case r.planted == nil:
		return ""
	case r.planted.proof == "":
		return fmt.Sprint("not in ", *proofWait)
	}
	return fmt.Sprintf("%.1f s, %s", r.planted.elapsed.Seconds(), r.planted.proof)
}

func surplusCell(r *result) string {
	if _, watched := r.comparisons["unlimited"]; !watched && len(r.attachTimes) == 0 {
		return ""
	}
	return fmt.Sprint(len(r.surplus))
}

func inferenceCell(r *result) string {
	cell := fmt.Sprintf("%.0f s, %.0f MB", r.Inference.Elapsed.Seconds(), float64(r.Inference.PeakBytes)/rig.Megabyte)
	if r.Inference.Reused {
		cell += " (kept)"
	}
	return cell
}

func report(results []*result) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	for _, row := range append([]row{{"", func(r *result) string { return r.Name }}}, rows...) {
		var cells []string
		for _, r := range results {
			cells = append(cells, row.cell(r))
		}
		if strings.Join(cells, "") != "" {
			fmt.Fprintf(table, "%s\t%s\n", row.title, strings.Join(cells, "\t"))
		}
	}
	rig.Check(table.Flush())
	fmt.Println()
	for _, r := range results {
		r.printDetails()
	}
}

func (r *result) printDetails() {
	if r.steady != nil {
		fmt.Printf("%s: accounted cost %v\n", r.Name, r.steady.Cost)
	}
	if p := r.planted; p != nil {
		fmt.Printf("%s: pauses when planted: %d, the longest %.1f ms\n", r.Name, p.summary.Pauses, p.summary.MaxPauseMs)
		if p.proof == "" {
			fmt.Printf("%s: not proven: %s\n", r.Name, p.reason)
		}
	}
	for _, finding := range r.surplus {
		fmt.Printf("%s: not planted: %v\n", r.Name, finding)
	}
}
