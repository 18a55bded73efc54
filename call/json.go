package call

import (
	"fmt"

	"github.com/callengine/callengine/call/internal/values"
	"github.com/callengine/callengine/internal/text/jsonvalue"
)

// asJSON copies a program's value as a JSON value of at most limit bytes.
func asJSON[T any](given any, limit int) (none T, err error) {
	data, err := jsonvalue.Encode(given)
	if err != nil {
		return none, fmt.Errorf("%w: not JSON: %w", ErrInvalid, err)
	}
	if len(data) > limit {
		return none, fmt.Errorf("%w: the limit is %d KiB", ErrTooLarge, limit>>10)
	}
	return jsonvalue.Decode[T](data)
}

// cleanUserdata copies a program's values as JSON values.
func cleanUserdata(given map[string]any) (map[string]any, error) {
	clean, err := asJSON[map[string]any](given, values.UserdataLimit)
	if err != nil {
		return nil, fmt.Errorf("userdata: %w", err)
	}
	return clean, nil
}
