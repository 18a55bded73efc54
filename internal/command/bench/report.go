package bench

import (
	_ "embed"
	"html/template"
	"io"
)

//go:embed report.html
var reportSource string

// WriteHTML writes the result as one page that loads nothing.
func (r *Result) WriteHTML(w io.Writer) error {
	page, err := template.New("report").Parse(reportSource)
	if err != nil {
		return err
	}
	var charts []template.HTML
	for _, chart := range r.charts() {
		charts = append(charts, template.HTML(chart.svg())) // which escapes its text
	}
	return page.Execute(w, map[string]any{
		"Result": r, "Preamble": r.preamble(), "Remarks": r.remarks(), "Tables": r.tables(), "Charts": charts,
	})
}

func (r *Result) charts() (charts []lineChart) {
	if measures := r.measures(); measures != nil {
		for _, m := range measures {
			charts = append(charts, r.distributionChart(m))
		}
		m := measures[0]
		charts = append(charts, r.loadChart(m.name+", against load", "ms",
			r.series("p50", func(s Step) Figure { return m.of(s).P50 }),
			r.series("p95", func(s Step) Figure { return m.of(s).P95 }),
			r.series("p99", func(s Step) Figure { return m.of(s).P99 })))
	}
	return append(charts, r.loadChart("Late frames, against load", "% of frames",
		r.series("at the callers", func(s Step) Figure { return s.LatePercent }),
		r.series("holes", func(s Step) Figure { return s.HolePercent }),
		r.series("in the engine", func(s Step) Figure { return s.EngineLatePercent })))
}

// distributionChart is cumulative, so failures show as a curve that stops short of 100.
func (r *Result) distributionChart(m measure) lineChart {
	what, _, _ := m.counts(Step{})
	chart := lineChart{title: m.name, xLabel: "ms", yLabel: "% of " + what + " within"}
	if m.name == toTarget.name {
		chart.floor = r.FloorMS
	}
	shown := min(len(r.Steps), len(palette))
	for i := range shown {
		step := r.Steps[i*(len(r.Steps)-1)/max(1, shown-1)]
		curve, samples := series{name: step.label()}, m.of(step).Samples
		for rank, ms := range samples {
			curve.points = append(curve.points, point{ms, percent(rank, len(samples))}, point{ms, percent(rank+1, len(samples))})
		}
		chart.series = append(chart.series, curve)
	}
	return chart
}

func (r *Result) series(name string, of func(Step) Figure) series {
	s := series{name: name}
	for _, step := range r.Steps {
		s.points = append(s.points, point{Figure(step.Calls), of(step)})
	}
	return s
}

func (r *Result) loadChart(title, unit string, lines ...series) lineChart {
	return lineChart{title: title, xLabel: "calls at once", yLabel: unit, series: lines, dots: true}
}
