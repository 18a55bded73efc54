package access

import (
	"slices"
	"strings"
)

// IsAzure reports whether a host is one of Azure's, which take a key in the header Api-Key.
func IsAzure(host string) bool {
	return slices.ContainsFunc([]string{".azure.com", ".azure.us", ".azure.cn"}, func(domain string) bool {
		return strings.HasSuffix(strings.ToLower(host), domain)
	})
}
