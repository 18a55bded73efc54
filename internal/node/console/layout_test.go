package console

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/d2lang/dagro"
)

func randomGraph(random *rand.Rand, nodes, edges int) Graph {
	between := func(least, most int) float64 { return float64(least + random.IntN(most-least)) }
	g := Graph{Width: between(300, 1200)}
	for range nodes {
		g.Nodes = append(g.Nodes, Size{between(60, 200), between(36, 70)})
	}
	labelled := random.IntN(4) > 0
	for range edges {
		from := random.IntN(nodes)
		edge := GraphEdge{From: from, To: (from + 1 + random.IntN(nodes-1)) % nodes}
		if labelled {
			edge.Label = Size{between(40, 200), between(16, 70)}
		}
		g.Edges = append(g.Edges, edge)
	}
	return g
}

// spanning is the box that holds any curve of the page's between two points.
func spanning(a, b dagro.Point) Box {
	return Box{dagro.Point{X: (a.X + b.X) / 2, Y: (a.Y + b.Y) / 2}, Size{math.Abs(a.X - b.X), math.Abs(a.Y - b.Y)}}
}

// apart is negative for boxes that overlap, and 0 for those that touch.
func apart(a, b Box) float64 {
	return math.Round(max(math.Abs(a.X-b.X)-(a.Width+b.Width)/2, math.Abs(a.Y-b.Y)-(a.Height+b.Height)/2))
}

func TestNothingInALayoutHidesAnythingElse(t *testing.T) {
	across := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		g := randomGraph(random, 2+random.IntN(9), random.IntN(20))
		l, err := Arrange(g)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if l.Across {
			across++
		}
		within := func(b Box) bool {
			x, y := b.X-l.Corner.X, b.Y-l.Corner.Y
			return x >= b.Width/2 && y >= b.Height/2 && x+b.Width/2 <= l.Width && y+b.Height/2 <= l.Height
		}
		boxes, owners := l.Nodes, map[int]int{}
		for i, edge := range g.Edges {
			if edge.Label.Width > 0 {
				owners[len(boxes)] = i + 1
				boxes = append(boxes, Box{l.Edges[i].Label, edge.Label})
			}
		}
		for i, box := range boxes {
			if !within(box) {
				t.Errorf("seed %d: %v is not within %v", seed, box, l.Size)
			}
			for _, other := range boxes[:i] {
				if apart(box, other) < 0 {
					t.Errorf("seed %d: %v overlaps %v", seed, box, other)
				}
			}
		}
		for i, route := range l.Edges {
			first, last := Box{Point: route.Points[0]}, Box{Point: route.Points[len(route.Points)-1]}
			if apart(first, l.Nodes[g.Edges[i].From]) != 0 || apart(last, l.Nodes[g.Edges[i].To]) != 0 {
				t.Errorf("seed %d: edge %d does not join its nodes", seed, i)
			}
			for j, point := range route.Points[1:] {
				if !within(Box{Point: point}) {
					t.Errorf("seed %d: edge %d leaves %v at %v", seed, i, l.Size, point)
				}
				for k, box := range boxes {
					if owners[k] != i+1 && apart(spanning(route.Points[j], point), box) < 0 {
						t.Errorf("seed %d: edge %d runs behind %v", seed, i, box)
					}
				}
			}
		}
	}
	if across == 0 || across == 300 {
		t.Errorf("%d of 300 graphs read across, so one direction was not tried", across)
	}
}

func TestAHubKeepsItsOrderAndUsesItsRoom(t *testing.T) {
	hub := Graph{Nodes: []Size{{100, 40}}}
	for spoke := 1; spoke <= 7; spoke++ {
		hub.Nodes = append(hub.Nodes, Size{120, 40})
		hub.Edges = append(hub.Edges, GraphEdge{0, spoke, Size{150, 20}}, GraphEdge{spoke, 0, Size{40, 20}})
	}
	before := 0.0
	for _, hub.Width = range []float64{440, 470, 1200, 4000} {
		l, err := Arrange(hub)
		if err != nil || l.Width > hub.Width || l.Width <= before {
			t.Fatalf("in %v pixels it takes %v, and in fewer %v; error: %v", hub.Width, l.Width, before, err)
		}
		before = l.Width
		if !slices.IsSortedFunc(l.Nodes[1:], func(a, b Box) int { return cmp.Compare(a.X+a.Y, b.X+b.Y) }) {
			t.Errorf("in %v pixels the spokes are at %v", hub.Width, l.Nodes[1:])
		}
	}
}

func TestGraphsThatAreRefused(t *testing.T) {
	random, two := rand.New(rand.NewPCG(1, 0)), make([]Size, 2)
	for name, g := range map[string]Graph{
		"too many nodes":  randomGraph(random, mostNodes+1, 0),
		"too many edges":  randomGraph(random, 10, mostEdges+1),
		"no nodes":        {},
		"an unknown node": {Nodes: two, Edges: []GraphEdge{{From: 0, To: 2}}},
		"a loop":          {Nodes: two, Edges: []GraphEdge{{From: 1, To: 1}}},
	} {
		if _, err := Arrange(g); !errors.Is(err, ErrGraph) {
			t.Errorf("%s: error %v", name, err)
		}
	}
}

func BenchmarkTheLargestLayout(b *testing.B) {
	g := randomGraph(rand.New(rand.NewPCG(1, 0)), mostNodes, mostEdges)
	for b.Loop() {
		if _, err := Arrange(g); err != nil {
			b.Fatal(err)
		}
	}
}
