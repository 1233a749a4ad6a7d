// Package dashboard is the dashboard: a page, its ES modules and its style sheets,
// served as they are written. The files hold no data and need no token. The page
// asks for one, and sends it to the API in a header as the CLI does.
package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed assets
var assets embed.FS

// policy allows this server's own files and API, and nothing else. Under Trusted
// Types with no policy, a browser refuses to turn any string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// types are spelt out because package mime asks the host, and Windows may call
// a script plain text, which browsers refuse to run.
var types = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Register serves the page at / and its other files under /assets/.
func Register(mux *http.ServeMux) {
	files, _ := assets.ReadDir("assets") // they are in the program
	for _, f := range files {
		pattern := "GET /assets/" + f.Name()
		if f.Name() == "index.html" {
			pattern = "GET /{$}"
		}
		mux.Handle(pattern, file(f.Name()))
	}
}

func file(name string) http.HandlerFunc {
	data, _ := assets.ReadFile("assets/" + name) // as above
	sum := sha256.Sum256(data)
	headers := map[string]string{
		"Content-Type":                 types[path.Ext(name)],
		"Content-Security-Policy":      policy,
		"X-Frame-Options":              "DENY",
		"Cross-Origin-Resource-Policy": "same-origin",
		"Referrer-Policy":              "no-referrer",
		// A browser asks each time, so it never mixes the modules of two versions.
		"Cache-Control": "no-cache",
		"ETag":          fmt.Sprintf(`"%x"`, sum[:12]),
	}
	return func(w http.ResponseWriter, r *http.Request) {
		for key, value := range headers {
			w.Header().Set(key, value)
		}
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
	}
}
