package console

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/d2lang/dagro"
)

// The limits keep a layout short, on a node whose CPU is for calls.
const (
	mostNodes = 100
	mostEdges = 250
)

// Distances, in CSS pixels.
const (
	nodeGap = 18
	edgeGap = 9  // also between the ends of arrows on one node
	rankGap = 36 // at the least; half of it lies on each side of a row of labels
	stub    = 9  // an arrow runs straight for this long beside a node, to carry its head
	margin  = 4
)

// Where there is room, a gap between ranks grows so that the arrows which fan out in it stay apart.
const (
	leastTurn = 32  // pixels
	mostTurn  = 110 // pixels
	turnSlope = 0.3 // pixels of gap for each that an arrow moves sideways
	// The same for a graph that reads across, which has width to spare but no height.
	turnSlopeAcross = 0.8
)

// ErrGraph is wrapped by the error for a graph that is not laid out.
var ErrGraph = errors.New("the graph cannot be drawn")

// Graph is what a page wants drawn. The page measures it, since only a browser knows its fonts.
type Graph struct {
	Width float64     `json:"width" minimum:"1"`  // that the page has for it
	Nodes []Size      `json:"nodes" minItems:"1"` // the first leads
	Edges []GraphEdge `json:"edges"`
}

// Size is that of a box.
type Size struct {
	Width  float64 `json:"width" minimum:"0" maximum:"100000"`
	Height float64 `json:"height" minimum:"0" maximum:"100000"`
}

// GraphEdge joins two nodes, by their indexes.
type GraphEdge struct {
	From  int  `json:"from"`
	To    int  `json:"to"`
	Label Size `json:"label"`
}

// Layout places a Graph's nodes and edges, in their order.
type Layout struct {
	Size
	Corner dagro.Point `json:"corner"` // the top left one
	Across bool        `json:"across"` // it reads from left to right, and not downwards
	Nodes  []Box       `json:"nodes"`
	Edges  []Route     `json:"edges"`
}

// Box is a centre and a size.
type Box struct {
	dagro.Point
	Size
}

// Route is an arrow's way, and the centre of its label.
type Route struct {
	Points []dagro.Point `json:"points"`
	Label  dagro.Point   `json:"label"`
}

// Arrange lays a graph out in ranks: downwards, unless that is too wide and across is less so.
func Arrange(g Graph) (Layout, error) {
	if len(g.Nodes) > mostNodes || len(g.Edges) > mostEdges {
		return Layout{}, fmt.Errorf("%w: it has more than %d agents or %d handoffs", ErrGraph, mostNodes, mostEdges)
	}
	for _, e := range g.Edges {
		if e.From == e.To || min(e.From, e.To) < 0 || max(e.From, e.To) >= len(g.Nodes) {
			return Layout{}, fmt.Errorf("%w: an edge does not join two of its nodes", ErrGraph)
		}
	}
	down, err := arrangeDown(g)
	if err != nil {
		return Layout{}, err
	}
	if down.Width > g.Width {
		if across, err := arrangeDown(g.transposed()); err == nil && across.Height < down.Width {
			across.widenGaps(turnSlopeAcross, g.Width-across.Height)
			across.transpose()
			return across, nil
		}
	}
	down.widenGaps(turnSlope, math.Inf(1))
	return down, nil
}

func arrangeDown(g Graph) (Layout, error) {
	in := dagro.LayoutInput{RankDir: "TB", RankSep: rankGap, NodeSep: nodeGap, EdgeSep: edgeGap, MarginX: margin, MarginY: margin}
	arrows := make([]float64, len(g.Nodes))
	for i, e := range g.Edges {
		edge := dagro.NewLayoutEdge(e.From, e.To)
		edge.Name, edge.HasName = strconv.Itoa(i), true
		edge.Width, edge.Height, edge.LabelPos = e.Label.Width, e.Label.Height, "c"
		in.Edges = append(in.Edges, edge)
		arrows[e.From]++
		arrows[e.To]++
	}
	for i, node := range g.Nodes {
		in.Nodes = append(in.Nodes, dagro.LayoutNode{ID: strconv.Itoa(i), Parent: -1, Width: max(node.Width, (arrows[i]+1)*edgeGap), Height: node.Height})
	}
	var out dagro.LayoutOutput
	if err := dagro.LayoutTyped(&in, &out); err != nil {
		return Layout{}, fmt.Errorf("%w: %w", ErrGraph, err)
	}

	if backwards(out.Nodes) {
		mirror(&out)
	}

	l := Layout{Size: Size{out.Width, out.Height}, Edges: make([]Route, len(g.Edges))}
	depths := ranks{}
	for _, node := range out.Nodes {
		l.Nodes = append(l.Nodes, Box{dagro.Point{X: node.X, Y: node.Y}, Size{node.Width, node.Height}})
		depths.hold(node.Y, node.Height+2*stub)
	}
	for i, edge := range out.Edges {
		l.Edges[i].Label = dagro.Point{X: edge.X, Y: edge.Y}
		depths.hold(edge.Y, g.Edges[i].Label.Height)
	}
	ports := l.spreadPorts(g.Edges, out.Edges)
	right := out.Width // which leaves out arrows that pass outside all the nodes
	for i, edge := range out.Edges {
		l.Edges[i].Points = depths.route(l.Nodes[g.Edges[i].From], l.Nodes[g.Edges[i].To], ports[i], bends(edge))
		for _, point := range l.Edges[i].Points {
			l.Corner.X, right = min(l.Corner.X, point.X-margin), max(right, point.X+margin)
		}
	}
	l.Width = right - l.Corner.X
	return l, nil
}

// backwards reports whether the ranks mostly hold their nodes against the team's order, which is all one to the library.
func backwards(nodes []dagro.NodeLayout) bool {
	balance := 0
	for i, node := range nodes {
		for _, earlier := range nodes[:i] {
			if earlier.Y == node.Y {
				balance += cmp.Compare(node.X, earlier.X)
			}
		}
	}
	return balance < 0
}

func mirror(out *dagro.LayoutOutput) {
	for i := range out.Nodes {
		out.Nodes[i].X = out.Width - out.Nodes[i].X
	}
	for i := range out.Edges {
		edge := &out.Edges[i]
		edge.X = out.Width - edge.X
		for j := range edge.Points {
			edge.Points[j].X = out.Width - edge.Points[j].X
		}
	}
}

// bends are where an edge passes the ranks between its nodes. There is always one, for its label.
func bends(edge dagro.EdgeLayout) []dagro.Point { return edge.Points[1 : len(edge.Points)-1] }

// spreadPorts gives the x at which each edge leaves and arrives. Those on one side
// of a node are spaced out, in the order in which they go on.
func (l *Layout) spreadPorts(edges []GraphEdge, placed []dagro.EdgeLayout) [][2]float64 {
	type side struct {
		node  int
		below bool
	}
	type end struct {
		port    *float64
		towards float64
	}
	ports, sides := make([][2]float64, len(edges)), map[side][]end{}
	attach := func(node int, port *float64, next dagro.Point) {
		at := side{node, next.Y > l.Nodes[node].Y}
		sides[at] = append(sides[at], end{port, next.X})
	}
	for i, edge := range edges {
		via := bends(placed[i])
		attach(edge.From, &ports[i][0], via[0])
		attach(edge.To, &ports[i][1], via[len(via)-1])
	}
	for at, ends := range sides {
		slices.SortStableFunc(ends, func(a, b end) int { return cmp.Compare(a.towards, b.towards) })
		node := l.Nodes[at.node]
		for i, e := range ends {
			*e.port = node.X + node.Width*(float64(i+1)/float64(len(ends)+1)-0.5)
		}
	}
	return ports
}

// ranks has the height of each row of nodes or labels, by the y of its middle.
type ranks map[float64]float64

func (r ranks) hold(y, height float64) { r[y] = max(r[y], height) }

// route goes straight through every rank, and sideways only in the gaps between
// them. The library's own diagonals would cut through other nodes and labels.
func (r ranks) route(from, to Box, ports [2]float64, via []dagro.Point) []dagro.Point {
	half := math.Copysign(0.5, to.Y-from.Y)
	points := []dagro.Point{{X: ports[0], Y: from.Y + half*from.Height}, {X: ports[0], Y: from.Y + half*r[from.Y]}}
	for _, bend := range via {
		if r[bend.Y] == 0 { // nothing is there to pass
			continue
		}
		points = append(points, dagro.Point{X: bend.X, Y: bend.Y - half*r[bend.Y]}, dagro.Point{X: bend.X, Y: bend.Y + half*r[bend.Y]})
	}
	return append(points, dagro.Point{X: ports[1], Y: to.Y - half*r[to.Y]}, dagro.Point{X: ports[1], Y: to.Y - half*to.Height})
}

// widenGaps moves the ranks apart, by no more than room in all.
func (l *Layout) widenGaps(slope, room float64) {
	wanted := map[float64]float64{} // more height, by the y of the gap's middle
	for _, route := range l.Edges {
		for turn := range slices.Chunk(route.Points[1:len(route.Points)-1], 2) {
			a, b := turn[0], turn[1]
			middle, height := (a.Y+b.Y)/2, min(max(slope*math.Abs(a.X-b.X), leastTurn), mostTurn)
			wanted[middle] = max(wanted[middle], height-math.Abs(a.Y-b.Y))
		}
	}
	above := func(y float64) (sum float64) {
		for middle, more := range wanted {
			if middle < y {
				sum += more
			}
		}
		return sum
	}
	all := above(l.Height)
	if all == 0 || room <= 0 {
		return
	}
	share := min(1, room/all)
	l.Height += share * all
	l.eachPoint(func(p *dagro.Point) { p.Y += share * above(p.Y) })
}

func (l *Layout) eachPoint(move func(*dagro.Point)) {
	move(&l.Corner)
	for i := range l.Nodes {
		move(&l.Nodes[i].Point)
	}
	for i := range l.Edges {
		move(&l.Edges[i].Label)
		for j := range l.Edges[i].Points {
			move(&l.Edges[i].Points[j])
		}
	}
}

func (s *Size) transpose() { s.Width, s.Height = s.Height, s.Width }

func (g Graph) transposed() Graph {
	g.Nodes, g.Edges = slices.Clone(g.Nodes), slices.Clone(g.Edges)
	for i := range g.Nodes {
		g.Nodes[i].transpose()
	}
	for i := range g.Edges {
		g.Edges[i].Label.transpose()
	}
	return g
}

func (l *Layout) transpose() {
	l.Across = true
	l.Size.transpose()
	l.eachPoint(func(p *dagro.Point) { p.X, p.Y = p.Y, p.X })
	for i := range l.Nodes {
		l.Nodes[i].transpose()
	}
}
