package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func fetch(method, target string, header http.Header) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, target, nil)
	request.Header = header
	response := httptest.NewRecorder()
	Handler().ServeHTTP(response, request)
	return response
}

// reference finds the files that a page or a module loads.
var reference = regexp.MustCompile(`(?m)^(?:<link .*href=|<script .*src=|import .* from )"([^"]+)"`)

func TestEveryFileIsServedAndLoadsOnlyOurOwn(t *testing.T) {
	references := 0
	err := fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		target := strings.TrimPrefix(name, "static")
		response := fetch(http.MethodGet, target, nil)
		if response.Code != http.StatusOK || response.Header().Get("Content-Type") == "" {
			t.Errorf("%s: status %d, type %q", target, response.Code, response.Header().Get("Content-Type"))
		}
		if policy := response.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s: content security policy %q", target, policy)
		}
		for _, match := range reference.FindAllStringSubmatch(response.Body.String(), -1) {
			references++
			if fetch(http.MethodGet, path.Join(path.Dir(target), match[1]), nil).Code != http.StatusOK {
				t.Errorf("%s loads %s, which is not served", target, match[1])
			}
		}
		return nil
	})
	if err != nil || references == 0 {
		t.Fatalf("found %d references; error: %v", references, err)
	}
}

func TestStatus(t *testing.T) {
	etag := fetch(http.MethodGet, "/", nil).Header().Get("ETag")
	for _, test := range []struct {
		method, target string
		header         http.Header
		want           int
	}{
		{http.MethodGet, "/", nil, http.StatusOK},
		{http.MethodGet, "/", http.Header{"If-None-Match": {etag}}, http.StatusNotModified},
		{http.MethodGet, "/embed.js", http.Header{"If-None-Match": {etag}}, http.StatusOK},
		{http.MethodGet, "/js/", nil, http.StatusNotFound},
		{http.MethodGet, "/package.json", nil, http.StatusNotFound},
		{http.MethodPost, "/", nil, http.StatusMethodNotAllowed},
	} {
		if got := fetch(test.method, test.target, test.header).Code; got != test.want {
			t.Errorf("%s %s %v: status %d, want %d", test.method, test.target, test.header, got, test.want)
		}
	}
}
