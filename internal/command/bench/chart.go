package bench

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The frame of every chart, in pixels.
const (
	chartWidth, chartHeight = 720, 320
	plotLeft, plotRight     = 64, 700
	plotTop, plotBottom     = 64, 272
)

var palette = []string{"#2563eb", "#d97706", "#dc2626", "#059669", "#7c3aed"}

// canvas writes an SVG image. It has a background of its own, so that it reads
// on a dark page too.
type canvas struct{ strings.Builder }

func newCanvas(title string, height int) *canvas {
	c := &canvas{}
	fmt.Fprintf(&c.Builder, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" role="img" font-family="system-ui,sans-serif" font-size="12">`+
		`<title>%s</title><rect width="100%%" height="100%%" rx="8" fill="#fff"/>`+"\n", chartWidth, height, html.EscapeString(title))
	return c
}

func (c *canvas) heading(y float64, text string) {
	fmt.Fprintf(&c.Builder, `<text x="16" y="%.1f" font-size="15" font-weight="600" fill="#111827">%s</text>`+"\n", y, html.EscapeString(text))
}

func (c *canvas) text(x, y float64, anchor, text string) {
	fmt.Fprintf(&c.Builder, `<text x="%.1f" y="%.1f" text-anchor="%s" fill="#374151">%s</text>`+"\n", x, y, anchor, html.EscapeString(text))
}

func (c *canvas) box(x, y, width, height float64, colour string) {
	fmt.Fprintf(&c.Builder, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, colour)
}

func (c *canvas) finish() string { return c.String() + "</svg>\n" }

// axis runs from zero to a round number.
type axis struct{ step, end float64 }

func newAxis(most float64) axis {
	most = max(most, 1)
	step := math.Pow(10, math.Floor(math.Log10(most/6)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if most/(step*factor) <= 6 {
			step *= factor
			break
		}
	}
	return axis{step, step * math.Ceil(most/step)}
}

type point struct{ x, y Figure }

type series struct {
	name   string
	points []point
}

// lineChart leaves out points that are not finite.
type lineChart struct {
	title, xLabel, yLabel string
	series                []series
	dots                  bool
	floor                 Figure // marked on the x axis, if not zero
}

func (chart lineChart) axes() (x, y axis) {
	var most point
	for _, s := range chart.series {
		for _, p := range s.points {
			if p.x.Finite() {
				most.x = max(most.x, p.x)
			}
			if p.y.Finite() {
				most.y = max(most.y, p.y)
			}
		}
	}
	return newAxis(float64(max(most.x, chart.floor))), newAxis(float64(most.y))
}

func (chart lineChart) svg() string {
	c := newCanvas(chart.title, chartHeight)
	c.heading(26, chart.title)
	xAxis, yAxis := chart.axes()
	x := func(v float64) float64 { return plotLeft + v/xAxis.end*(plotRight-plotLeft) }
	y := func(v float64) float64 { return plotBottom - v/yAxis.end*(plotBottom-plotTop) }
	for v := 0.0; v < yAxis.end+yAxis.step/2; v += yAxis.step {
		c.box(plotLeft, y(v), plotRight-plotLeft, 1, "#e5e7eb")
		c.text(plotLeft-8, y(v)+4, "end", fmt.Sprintf("%.6g", v))
	}
	for v := 0.0; v < xAxis.end+xAxis.step/2; v += xAxis.step {
		c.text(x(v), plotBottom+18, "middle", fmt.Sprintf("%.6g", v))
	}
	c.text((plotLeft+plotRight)/2, plotBottom+38, "middle", chart.xLabel)
	c.text(16, plotTop-14, "start", chart.yLabel)
	if floor := float64(chart.floor); floor > 0 {
		c.box(x(floor), plotTop, 1, plotBottom-plotTop, "#6b7280")
		c.text(x(floor)-6, plotTop+16, "end", "floor")
	}
	for i, s := range chart.series {
		colour, legend := palette[i%len(palette)], float64(plotRight-104*(len(chart.series)-i))
		c.box(legend, plotTop-23, 10, 10, colour)
		c.text(legend+15, plotTop-14, "start", s.name)
		var path strings.Builder
		for _, p := range s.points {
			if !p.x.Finite() || !p.y.Finite() {
				continue
			}
			px, py := x(float64(p.x)), y(float64(p.y))
			fmt.Fprintf(&path, "%.1f,%.1f ", px, py)
			if chart.dots {
				fmt.Fprintf(&c.Builder, `<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>`, px, py, colour)
			}
		}
		fmt.Fprintf(&c.Builder, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`+"\n", path.String(), colour)
	}
	return c.finish()
}

// Bar is a labelled figure.
type Bar struct {
	Label string `json:"label"`
	Value Figure `json:"value"`
	Ours  bool   `json:"ours"`
}

// Panel is bars that share a scale.
type Panel struct {
	Title    string `json:"title"`
	Unit     string `json:"unit"`
	Decimals int    `json:"decimals"`
	Bars     []Bar  `json:"bars"`
}

// BarChart draws panels one above another, as an SVG image.
func BarChart(title string, panels []Panel) string {
	const row, left, span = 24, 230, 370
	rows := 1
	for _, p := range panels {
		rows += 2 + len(p.Bars)
	}
	c := newCanvas(title, rows*row+row/2)
	y := 0.0
	for _, p := range panels {
		y += 2 * row
		c.heading(y-16, p.Title)
		most := Figure(math.SmallestNonzeroFloat64)
		for _, bar := range p.Bars {
			if bar.Value.Finite() {
				most = max(most, bar.Value)
			}
		}
		for _, bar := range p.Bars {
			width, colour := 1.0, "#9ca3af"
			if bar.Value.Finite() {
				width = max(width, float64(span*bar.Value/most))
			}
			if bar.Ours {
				colour = palette[0]
			}
			c.text(left-8, y+9, "end", bar.Label)
			c.box(left, y-4, width, row-6, colour)
			c.text(left+width+6, y+9, "start", bar.Value.Format(p.Decimals, p.Unit))
			y += row
		}
	}
	c.text(16, y+row-2, "start", title)
	return c.finish()
}
