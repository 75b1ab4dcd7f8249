//go:build e2e

package web_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/browser"
)

// patience is how long one step may take.
const patience = 30 * time.Second

// chromium is a headless browser on a console.
type chromium struct {
	t    *testing.T
	ctx  context.Context
	host string
}

// browsers has the running browsers, by whether they use the back-forward cache. Tests share them, each in a tab
// and on a port of its own.
var browsers = map[bool]context.Context{}

func TestMain(m *testing.M) {
	m.Run()
	for _, ctx := range browsers {
		_ = chromedp.Cancel(ctx) // the tests have their results
	}
}

func sharedBrowser(t *testing.T, backForwardCache bool) context.Context {
	if ctx, running := browsers[backForwardCache]; running {
		return ctx
	}
	ctx := browser.Launch(t, chromedp.Flag("disable-back-forward-cache", !backForwardCache))
	browsers[backForwardCache] = ctx
	return ctx
}

func startChromium(t *testing.T, console http.Handler) chromium { return openTab(t, true, console) }

// openTab fails the test if a page logs an error, as it does for anything that the content policy blocks.
func openTab(t *testing.T, backForwardCache bool, console http.Handler) chromium {
	server := httptest.NewServer(console)
	t.Cleanup(server.Close)
	return chromium{t, browser.Tab(sharedBrowser(t, backForwardCache), t, 10*time.Minute), server.URL}
}

func (b chromium) do(steps ...chromedp.Action[chromedp.Void]) chromium {
	b.t.Helper()
	ctx, stop := context.WithTimeout(b.ctx, patience)
	defer stop()
	must(0, chromedp.Do(ctx, steps...))(b.t)
	return b
}

// finders lets a script name things as a person does: a control by how its label starts, anything else by its text.
const finders = `
const found = (name, element) => { if (!element) throw Error("the page has no " + name + ": " + document.body.innerText); return element; };
const control = (name) => found(name, [...document.querySelectorAll("input:not([type=hidden]), textarea, select")].find((e) =>
  !e.closest("details:not([open])") && (e.name === name || e.ariaLabel === name || e.closest("label")?.textContent.trim().startsWith(name))));
const named = (text) => found(text, [...document.querySelectorAll("button, a, summary")].find((e) => e.textContent.trim() === text));
`

// ask runs a script in the page. Each %s in it stands for one of texts.
func ask[T any](b chromium, script string, texts ...string) T {
	b.t.Helper()
	quoted := make([]any, len(texts))
	for i, text := range texts {
		quoted[i] = jsonval.Quote(text)
	}
	ctx, stop := context.WithTimeout(b.ctx, patience)
	defer stop()
	return must(chromedp.Run(ctx, chromedp.Evaluate[T]("{"+finders+fmt.Sprintf(script, quoted...)+"}")))(b.t)
}

// eventually waits for a script to be true, across any navigation.
func (b chromium) eventually(condition string) chromium {
	b.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if met, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](condition)); met {
			return b
		}
	}
	b.t.Fatalf("%s never held: %s", condition, b.text())
	return b
}

func (b chromium) text() string {
	b.t.Helper()
	return strings.Join(strings.Fields(ask[string](b, "document.body.innerText")), " ")
}

// until waits for the page to have arrived and to show each text.
func (b chromium) until(texts ...string) chromium {
	b.t.Helper()
	return b.eventually(fmt.Sprintf(`document.readyState == "complete" && !document.querySelector("[inert], [data-left]") &&
		%s.every((text) => document.body.innerText.replace(/\s+/g, " ").includes(text))`, jsonval.Encode(append(texts, ""))))
}

func (b chromium) lacks(texts ...string) chromium {
	b.t.Helper()
	page := b.text()
	for _, text := range texts {
		if strings.Contains(page, text) {
			b.t.Fatalf("the page has %q: %s", text, page)
		}
	}
	return b
}

func (b chromium) open(address string, thenShown ...string) chromium {
	b.t.Helper()
	return b.do(chromedp.Navigate(b.host + address)).until(thenShown...)
}

func (b chromium) click(selector, thenShown string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector))).until(thenShown)
}

func (b chromium) set(selector, value string) {
	b.t.Helper()
	ask[bool](b, `const e = document.querySelector(%s); e.value = %s; e.dispatchEvent(new Event("change", {bubbles: true}))`, selector, value)
}

// clickOn clicks the element that a script finds, and says yes to any question. It goes by the element's place on
// the screen, as chromedp loses track of a page that came from the back-forward cache.
func (b chromium) clickOn(script, text string) chromium {
	b.t.Helper()
	at := ask[[2]float64](b, `const e = `+script+`; confirm = () => true; e.scrollIntoView({block: "center"});
		const box = e.getClientRects()[0]; [box.x + box.width / 2, box.y + box.height / 2]`, text)
	return b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// leaving makes until wait for the next page. One that comes back from the browser's cache is not taken for this one.
func (b chromium) leaving() chromium {
	b.t.Helper()
	ask[bool](b, `addEventListener("pagehide", () => document.body.removeAttribute("data-left")); document.body.toggleAttribute("data-left", true)`)
	return b
}

// press clicks a button or a link that leads to another page.
func (b chromium) press(text string, thenShown ...string) chromium {
	b.t.Helper()
	return b.leaving().stay(text, thenShown...)
}

// stay clicks something that leaves the page where it is.
func (b chromium) stay(text string, thenShown ...string) chromium {
	b.t.Helper()
	return b.clickOn("named(%s)", text).until(thenShown...)
}

func (b chromium) back(thenShown ...string) chromium {
	b.t.Helper()
	ask[bool](b.leaving(), "setTimeout(() => history.back()); true")
	return b.until(thenShown...)
}

func (b chromium) fill(label, value string) chromium {
	b.t.Helper()
	ask[bool](b, `const e = control(%s); e.value = %s; ["input", "change"].every((type) => e.dispatchEvent(new Event(type, {bubbles: true})))`, label, value)
	return b
}

func (b chromium) tick(label string) chromium {
	b.t.Helper()
	return b.clickOn("control(%s)", label)
}

func (b chromium) choose(label, name, content string) chromium {
	b.t.Helper()
	file := filepath.Join(b.t.TempDir(), name)
	must(0, os.WriteFile(file, []byte(content), 0o600))(b.t)
	control := ask[string](b, "control(%s).name", label)
	return b.do(chromedp.SetUploadFiles(chromedp.CSS("[name="+control+"]"), []string{file}))
}

// holds checks a control's value. That of a box is "true" or "false".
func (b chromium) holds(label, want string) chromium {
	b.t.Helper()
	if got := ask[string](b, `const e = control(%s); e.type == "checkbox" ? String(e.checked) : e.value`, label); got != want {
		b.t.Fatalf("%s holds %q, want %q", label, got, want)
	}
	return b
}

// blames checks that a control has a message beside it, on the screen.
func (b chromium) blames(label, message string) chromium {
	b.t.Helper()
	beside := ask[string](b, `const e = control(%s).closest("label").querySelector(".wrong"), box = e?.getBoundingClientRect();
		e && box.top >= 0 && box.bottom <= innerHeight ? e.textContent : ""`, label)
	if !strings.Contains(beside, message) {
		b.t.Fatalf("beside %s and on the screen is %q, want %q: %s", label, beside, message, b.text())
	}
	return b
}

// download clicks a button and returns the name and the content of the file that the browser saves.
func (b chromium) download(text string) (name, content string) {
	b.t.Helper()
	if name, content = browser.Download(b.ctx, b.t, patience, func() { b.stay(text) }); name == "" {
		b.t.Fatalf("%s saved no file: %s", text, b.text())
	}
	return name, content
}

// fits checks the page on a phone and on a laptop. With EVALGATE_SCREENSHOTS naming a folder, it saves a picture of each.
func (b chromium) fits(name string) chromium {
	b.t.Helper()
	for _, width := range []int64{390, 1280} {
		b.do(chromedp.EmulateViewport(width, 900))
		if !ask[bool](b, "document.documentElement.scrollWidth <= innerWidth") {
			b.t.Errorf("%s is wider than a window of %d px", name, width)
		}
		if folder := os.Getenv("EVALGATE_SCREENSHOTS"); folder != "" {
			picture := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))(b.t)
			must(0, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d.png", name, width)), picture, 0o600))(b.t)
		}
	}
	return b
}
