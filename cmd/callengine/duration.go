package main

import (
	"reflect"
	"time"

	"github.com/alecthomas/kong"

	"github.com/callengine/callengine/internal/text/duration"
)

// withDays lets a duration be whole days, in which retention is thought of.
var withDays = kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(decodeDuration))

func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("duration", &text); err != nil {
		return err
	}
	length, err := duration.Parse(text)
	if err != nil {
		return err
	}
	target.SetInt(int64(length))
	return nil
}
