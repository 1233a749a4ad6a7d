//go:build browser

package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestUsersTextStaysText(t *testing.T) {
	// Mesos takes this as an attribute's value, since it has no space, colon or semicolon.
	const markup = "<u>x</u><img/src/onerror=alert(1)>"
	demo, b := startDemo(t), newTab(t)
	staysText := func(css string, texts ...string) {
		t.Helper()
		b.shows(css, texts...)
		b.holds("$$('body u, body script, main img, dialog img').length === 0")
	}
	b.logIn(demo.url+"/#/nodes/node4", demo.admin)
	b.click("Retag…")
	b.fill("Attributes", "<u>name="+markup+" __proto__=x")
	b.fill("Reason", "why "+markup+kb.Enter)
	staysText("dialog", "<u>name: "+markup, "__proto__: x")
	b.click("Confirm")
	staysText("main", "succeeded", "<u>name="+markup, "why "+markup)
	b.click("node4")
	staysText("td", "<u>name", markup, "__proto__")
	b.looksRight("markup")

	demo.attrctl("cordon", "node4", "--reason", "cordon "+markup)
	demo.attrctl("freeze", "--reason", "freeze "+markup)
	staysText(".notice", "cordon "+markup, "freeze "+markup)
	b.click("Fleet")
	staysText(".chip", "<u>name="+markup)
	b.click("Operations")
	staysText("td", "why "+markup)

	stats, err := os.OpenFile(demo.file("stats.jsonl", "node1"), os.O_APPEND|os.O_WRONLY, 0)
	check(t, err)
	_, err = fmt.Fprintf(stats, "{\"value %s\": 1, \"stage\": \"label %[1]s\"}\n", markup)
	check(t, err)
	check(t, stats.Close())
	b.visit("#/stats/job?framework=demo&name=worker&by=label:stage")
	staysText(".chart", "value "+markup, "label "+markup)
	b.visit("#/stats/job?name=" + markup)
	staysText("h1", markup)

	b.expect("TrustedHTML")
	b.holds("(() => { try { $('h1').innerHTML = '<u></u>' } catch (e) { return e instanceof TypeError } })()")
}

func TestAnotherSiteCanNeitherActNorReadNorFrame(t *testing.T) {
	demo := startDemo(t)
	p, b := demo.proxy(), newTab(t)
	b.expect("status of 401", "CORS policy", "ERR_FAILED", "ERR_BLOCKED_BY", "frame-ancestors", "favicon")
	b.logIn(p.url, demo.admin)
	b.holds("document.cookie === '' && localStorage.length === 0")
	for _, c := range p.seen("") {
		if strings.Contains(c.url.String(), demo.admin) || c.header.Get("Authorization") != "Bearer "+demo.admin {
			t.Errorf("%s did not have the token in its header alone", c.url.Path)
		}
	}

	// It differs only by port, so it would get even SameSite cookies sent.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><iframe src="%s/"></iframe><iframe name="result"></iframe>
			<form method="post" action="%[1]s/v1/nodes/node3/cordon" target="result"></form>`, p.url)
	}))
	defer other.Close()
	b.open(other.URL)
	eventually(t, "the frame is refused", func() bool { return b.logged("frame-ancestors") })
	b.holds("await fetch(%s, {credentials: 'include'}).then(() => false, () => true)", p.url+"/v1/nodes")
	b.holds("await fetch(%s, {headers: {Authorization: %s}}).then(() => false, () => true)", p.url+"/v1/nodes", "Bearer "+demo.admin)
	b.holds("await fetch(%s, {method: 'POST', mode: 'no-cors', credentials: 'include', body: '{}'}).catch(() => true)", p.url+"/v1/nodes/node4/cordon")
	b.holds("await new Promise((done) => { $('[name=result]').onload = done; $('form').submit() })")

	posts := p.seen("POST")
	for _, c := range posts {
		if c.header.Get("Authorization")+c.header.Get("Cookie") != "" {
			t.Errorf("the browser sent credentials with %s", c.url)
		}
	}
	if list := demo.attrctl("op", "list"); len(posts) != 2 || strings.Contains(list, "cordon") {
		t.Errorf("after %d of 2 posts:\n%s", len(posts), list)
	}
}
