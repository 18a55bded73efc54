package api

import "testing"

func TestOriginsAreSpeltAsBrowsersSendThem(t *testing.T) {
	for typed, want := range map[string]string{
		"https://shop.example.com":       "https://shop.example.com",
		" HTTPS://Shop.Example.com:443/": "https://shop.example.com",
		"http://localhost:8080":          "http://localhost:8080",
		"http://[::1]:80":                "http://[::1]",
		"*":                              "*",
		"shop.example.com":               "",
		"https://shop.example.com/cart":  "",
		"https://*.example.com":          "",
		"https://me@example.com":         "",
		"null":                           "",
	} {
		if got, err := ParseOrigin(typed); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q and %v, want %q", typed, got, err, want)
		}
	}
}
