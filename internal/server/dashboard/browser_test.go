//go:build browser

package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/attrctl/attrctl/internal/testing/needs"
)

// A tab is a page in a Chromium of its own. The test fails if the page writes
// anything to the console that was not expected, which is where breaches of the
// content security policy go too.
type tab struct {
	t   testing.TB
	ctx context.Context

	mu       sync.Mutex
	console  []string
	expected []string
}

func newTab(t testing.TB) *tab {
	t.Helper()
	chromium := needs.Program(t, "chromium")
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("hide-scrollbars", true))
	allocator, stopChromium := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &tab{t: t, ctx: ctx}
	var listener sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		stopChromium()
		listener.Wait()
		for _, line := range b.console {
			if !slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(line, part) }) {
				t.Errorf("in the console: %s", line)
			}
		}
	})
	check(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	messages := chromedp.Console(ctx)
	listener.Go(func() {
		for m, err := range messages {
			// Once the test is over, its servers may go before the page does.
			if err == nil && t.Context().Err() == nil && m.Type != chromedp.ConsoleDebug {
				b.mu.Lock()
				b.console = append(b.console, fmt.Sprintf("%s (%s:%d)", m, m.URL, m.Line+1))
				b.mu.Unlock()
			}
		}
	})
	return b
}

// expect allows lines in the console that hold one of the parts.
func (b *tab) expect(parts ...string) { b.expected = append(b.expected, parts...) }

func (b *tab) logged(part string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.console, func(line string) bool { return strings.Contains(line, part) })
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	v, err := chromedp.Run(ctx, action)
	check(b.t, err)
	return v
}

// prelude is what scripts may use. named finds a control by its text or its
// label, in the dialog if that is open.
const prelude = `
const $ = (css) => document.querySelector(css), $$ = (css) => [...document.querySelectorAll(css)];
const nameOf = (e) => (e.ariaLabel ?? (e.labels?.[0]?.querySelector('span:not(.muted), strong') ?? e.querySelector('strong') ?? e).textContent).trim();
const named = (name) => [...($('dialog[open]') ?? document).querySelectorAll('a, button, input, select')].find((e) => nameOf(e) === name);
`

// eval gives the value of an expression, in which each %s is an argument as JSON.
func eval[T any](b *tab, expression string, args ...string) T {
	b.t.Helper()
	for _, arg := range args {
		quoted, _ := json.Marshal(arg) // a string cannot fail
		expression = strings.Replace(expression, "%s", string(quoted), 1)
	}
	return run(b, chromedp.Evaluate[T]("(async () => {"+prelude+"return "+expression+"})()", chromedp.EvalAwaitPromise))
}

func (b *tab) until(condition string, args ...string) {
	b.t.Helper()
	if !comesTrue(func() bool { return eval[bool](b, "Boolean("+condition+")", args...) }) {
		b.t.Fatalf("gave up waiting for %s %q. The page says:\n%s", condition, args, eval[string](b, "document.body.innerText"))
	}
}

func (b *tab) holds(condition string, args ...string) {
	b.t.Helper()
	if !eval[bool](b, "Boolean("+condition+")", args...) {
		b.t.Fatalf("it is not so that %s %q. The page says:\n%s", condition, args, eval[string](b, "document.body.innerText"))
	}
}

// shows waits until the elements that css picks hold each of the texts.
func (b *tab) shows(css string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until("$$(%s).some((e) => e.textContent.includes(%s))", css, text)
	}
}

func (b *tab) open(url string) { b.t.Helper(); run(b, chromedp.Navigate(url)) }

// visit goes to a view without loading the page again.
func (b *tab) visit(fragment string) {
	b.t.Helper()
	eval[bool](b, `location.hash === %s || new Promise((done) => { addEventListener('hashchange', () => done(true)); location.hash = %s })`, fragment, fragment)
}

// click needs no place on the screen, which a refresh could move meanwhile.
func (b *tab) click(name string) {
	b.t.Helper()
	b.until("[named(%s)].some((e) => e && e.ariaDisabled !== 'true' && (e.focus(), e.click(), true))", name)
}

// clickAgain is the second half of a double click.
func (b *tab) clickAgain(name string) {
	b.t.Helper()
	b.until("[named(%s)].some((e) => e && (e.dispatchEvent(new MouseEvent('click', {detail: 2, bubbles: true, cancelable: true})), true))", name)
}

func (b *tab) press(keys string) { b.t.Helper(); run(b, chromedp.KeyEvent(keys)) }

// fill types over what a field holds.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.until("[named(%s)].some((e) => e && (e.focus(), e.select(), true))", label)
	b.press(kb.Backspace + text)
}

func (b *tab) choose(label, option string) {
	b.t.Helper()
	b.until(`[...named(%s)?.options ?? []].some((o) => o.text === %s && (o.selected = true, ['input', 'change'].every((type) => o.parentNode.dispatchEvent(new Event(type, {bubbles: true})))))`, label, option)
}

// tabTo presses Tab until the focus is on the control of a name.
func (b *tab) tabTo(name string) {
	b.t.Helper()
	b.until("named(%s)", name)
	for range 60 {
		if eval[bool](b, "document.activeElement === named(%s)", name) {
			return
		}
		b.press(kb.Tab)
	}
	b.t.Fatalf("Tab does not reach %q", name)
}

func (b *tab) logIn(url, token string) {
	b.t.Helper()
	b.open(url)
	b.fill("Token", token+kb.Enter)
	b.until("$('.user .muted') && !$('.loading')")
}

// looksRight checks a view wide and narrow, light and dark. With
// ATTRCTL_SCREENSHOTS set to a directory, it saves a picture of each.
func (b *tab) looksRight(name string) {
	b.t.Helper()
	b.until("!$('.loading')")
	b.holds("$$('a, button:not([hidden]), input, select').every((e) => nameOf(e))")
	for _, s := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 390}, {"dark", "dark", 1280}, {"wide", "light", 1280}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: s.scheme}},
		})
		check(b.t, err)
		run(b, chromedp.EmulateViewport(s.width, 800))
		b.until("innerWidth === Number(%s) && $$('html, dialog .body').every((e) => e.scrollWidth <= e.clientWidth)", fmt.Sprint(s.width))
		if dir := os.Getenv("ATTRCTL_SCREENSHOTS"); dir != "" {
			check(b.t, os.WriteFile(filepath.Join(dir, name+"-"+s.name+".png"), run(b, chromedp.FullScreenshot(100)), 0o644))
		}
	}
}
