// Package plural words counts in English.
package plural

import "fmt"

// Count gives "1 call" or "2 calls", for a noun that takes an s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
