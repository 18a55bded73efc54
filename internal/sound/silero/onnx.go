package silero

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers, from onnx.proto.
const (
	modelGraph       = 7
	graphNode        = 1
	graphInitializer = 5
	nodeAttribute    = 5
	attributeName    = 1
	attributeGraph   = 6
	tensorDims       = 1
	tensorName       = 8
	tensorRawData    = 9
)

// message is the fields of a protocol buffer that hold bytes or a varint, by number.
type message map[protowire.Number][][]byte

func (m message) first(number protowire.Number) []byte {
	if len(m[number]) == 0 {
		return nil
	}
	return m[number][0]
}

// weights is the tensors of an ONNX file. It keeps the first fault that it meets.
type weights struct {
	tensors map[string]message
	fault   error
}

// readWeights finds the 8 kHz network. The file's graph asks whether the rate
// is 16 kHz, and holds a whole network in each branch.
func readWeights(data []byte) (*weights, error) {
	w := &weights{tensors: map[string]message{}}
	graph := w.decode(w.decode(data).first(modelGraph))
	for _, node := range graph[graphNode] {
		for _, encoded := range w.decode(node)[nodeAttribute] {
			if attribute := w.decode(encoded); string(attribute.first(attributeName)) == "else_branch" {
				for _, encoded := range w.decode(attribute.first(attributeGraph))[graphInitializer] {
					tensor := w.decode(encoded)
					w.tensors[string(tensor.first(tensorName))] = tensor
				}
			}
		}
	}
	return w, w.fault
}

func (w *weights) decode(data []byte) message {
	fields := message{}
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			w.fault = cmp.Or(w.fault, protowire.ParseError(size))
			break
		}
		_, _, tag := protowire.ConsumeTag(data)
		value := data[tag:size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		fields[number] = append(fields[number], value)
		data = data[size:]
	}
	return fields
}

// take returns a tensor of float32, or zeros after a fault.
func (w *weights) take(name string, shape ...int) []float32 {
	count := 1
	for _, size := range shape {
		count *= size
	}
	values := make([]float32, count)
	tensor := w.tensors["8k/"+name]
	var found []int
	for _, encoded := range tensor[tensorDims] {
		size, _ := protowire.ConsumeVarint(encoded)
		found = append(found, int(size))
	}
	raw := tensor.first(tensorRawData)
	if !slices.Equal(found, shape) || len(raw) != 4*count {
		w.fault = cmp.Or(w.fault, fmt.Errorf("it has no 8 kHz tensor %s of shape %v", name, shape))
		return values
	}
	for i := range values {
		values[i] = math.Float32frombits(binary.LittleEndian.Uint32(raw[4*i:]))
		if !(math.Abs(float64(values[i])) < 1e6) {
			w.fault = cmp.Or(w.fault, fmt.Errorf("its tensor %s is damaged", name))
		}
	}
	return values
}
