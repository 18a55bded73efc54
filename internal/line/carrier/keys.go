package carrier

import (
	"fmt"
	"strings"
)

const maxKeys = 64

// Keys reads those that a call is to press. Spaces and dashes only set them apart.
// Its error does not quote them, since they may be a PIN.
func Keys(text string) (string, error) {
	keys := strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(text, "-", " ")), ""))
	if len(keys) > maxKeys || strings.Trim(keys, "0123456789*#ABCD") != "" {
		return "", fmt.Errorf("`press` takes up to %d keys: 0-9, *, # and A-D", maxKeys)
	}
	return keys, nil
}
