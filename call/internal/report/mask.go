package report

import (
	"reflect"
	"slices"

	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/template"
)

// valueLimit bounds, in bytes, each value that an event shows.
const valueLimit = 4 << 10

// shown returns a copy of a payload, or of a part of one, that is fit to leave the
// call. It goes by the `show` tags of package event, so a field with none is safe.
func (r *Reporter) shown(v reflect.Value, private bool) reflect.Value {
	if values, ok := v.Interface().(event.Values); ok {
		return reflect.ValueOf(r.shownValues(values, private))
	}
	out := reflect.New(v.Type()).Elem()
	out.Set(v)
	if v.IsZero() {
		return out
	}
	switch v.Kind() {
	case reflect.String:
		if out.SetString(event.Masked); !private {
			out.SetString(r.Secrets.Mask(v.String()))
		}
	case reflect.Interface:
		out.Set(reflect.ValueOf(r.shownValue(v.Interface(), private)))
	case reflect.Pointer:
		out.Set(r.shown(v.Elem(), private).Addr())
	case reflect.Slice:
		out.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			out.Index(i).Set(r.shown(v.Index(i), private))
		}
	case reflect.Map:
		out.Set(reflect.MakeMap(v.Type()))
		for key, member := range v.Seq2() {
			out.SetMapIndex(r.shown(key, false), r.shown(member, private))
		}
	case reflect.Struct:
		for field, member := range v.Fields() {
			if show := field.Tag.Get("show"); show != "plain" {
				out.Field(field.Index[0]).Set(r.shown(member, private && show != "open"))
			}
		}
	}
	return out
}

func (r *Reporter) shownValues(values event.Values, private bool) event.Values {
	r.Guard(values)
	shown := make(event.Values, len(values))
	for name, value := range values {
		if value = r.shownValue(value, private || r.Sensitive[name]); r.hideValues {
			value = nil
		} else if len(template.Format(value)) > valueLimit {
			value = "[too long to show]"
		}
		shown[r.shownName(name)] = value
	}
	return shown
}

// shownName masks a name that a model has made of a secret.
func (r *Reporter) shownName(name string) string {
	if r.Sensitive[name] {
		return name
	}
	return r.Secrets.Mask(name)
}

func (r *Reporter) shownValue(value any, hidden bool) any {
	if hidden && value != nil {
		return event.Masked
	}
	return r.Secrets.MaskWithin(value)
}

// At is a value that was read by a path, such as that of userdata.card.number. It
// is masked if any name on the path is sensitive, or if it is private. With no
// path it is a whole root, whose members are masked by their names.
func (r *Reporter) At(path []string, value any, private bool) any {
	members, isRoot := value.(map[string]any)
	if len(path) > 0 || !isRoot {
		return r.shownValue(value, private || slices.ContainsFunc(path, func(name string) bool { return r.Sensitive[name] }))
	}
	shown := make(map[string]any, len(members))
	for name, member := range members {
		shown[name] = r.At([]string{name}, member, private)
	}
	return shown
}

// MaskedKeys lists the keys of userdata that hold a secret under a name which does
// not say so. The store has them as they are, and knows only the sensitive names.
func (r *Reporter) MaskedKeys(userdata map[string]any) []string {
	return slices.DeleteFunc(Keys(userdata), func(key string) bool { return r.Sensitive[key] || !r.holdsCopy(userdata[key]) })
}

func (r *Reporter) holdsCopy(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if !r.Sensitive[name] && (r.Secrets.Within(name) || r.holdsCopy(member)) {
				return true
			}
		}
		return false
	case []any:
		return slices.ContainsFunc(value, r.holdsCopy)
	}
	return r.Secrets.Within(value)
}
