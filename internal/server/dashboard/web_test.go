package dashboard

import (
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func get(address, etag string) *httptest.ResponseRecorder {
	mux, w, r := http.NewServeMux(), httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, address, nil)
	Register(mux)
	r.Header.Set("If-None-Match", etag)
	mux.ServeHTTP(w, r)
	return w
}

func TestThePageLoadsEveryFileAndNothingFromElsewhere(t *testing.T) {
	reference := regexp.MustCompile(`(?m)(?:^import .* from '|(?:src|href)=")([^'"]+)`)
	forbidden := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|document\.write|\beval\(|\.cookie|localStorage|https?://[^'"]*|@import`)
	queue, seen := []string{"/"}, map[string]bool{"/": true}
	for ; len(queue) > 0; queue = queue[1:] {
		w := get(queue[0], "")
		if h := w.Header(); w.Code != http.StatusOK || h.Get("Content-Type") == "" || h.Get("Content-Security-Policy") != policy || h.Get("X-Frame-Options") != "DENY" {
			t.Fatalf("%s: %d %v", queue[0], w.Code, h)
		}
		for _, found := range forbidden.FindAllString(w.Body.String(), -1) {
			if found != "http://www.w3.org/2000/svg" {
				t.Errorf("%s has %s", queue[0], found)
			}
		}
		for _, match := range reference.FindAllStringSubmatch(w.Body.String(), -1) {
			if next := path.Join(path.Dir(queue[0]), match[1]); !seen[next] {
				queue, seen[next] = append(queue, next), true
			}
		}
	}
	if files, _ := assets.ReadDir("assets"); len(files) != len(seen) {
		t.Errorf("the page uses %d of %d files: %v", len(seen), len(files), seen)
	}
}

func TestAFileIsSentAgainOnlyIfItHasChanged(t *testing.T) {
	first := get("/assets/main.js", "")
	if kind := first.Header().Get("Content-Type"); !strings.HasPrefix(kind, "text/javascript") {
		t.Errorf("a module is %s", kind)
	}
	etag := first.Header().Get("ETag")
	if same, other := get("/assets/main.js", etag).Code, get("/assets/dom.js", etag).Code; same != http.StatusNotModified || other != http.StatusOK {
		t.Errorf("got %d for the same file and %d for another", same, other)
	}
}
