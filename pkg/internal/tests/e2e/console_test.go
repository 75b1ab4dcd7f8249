//go:build e2e

package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/browser"
	"evalgate/pkg/internal/tests/testenv"
)

const (
	project         = "/ui/p/default"
	browserPatience = 90 * time.Second
)

// colleague is someone whom the provider signs in for a while.
type colleague struct {
	*mockoidc.MockUser
	life time.Duration
}

func (c colleague) Claims(scopes []string, usual *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	usual.ExpiresAt = jwt.NewNumericDate(time.Now().Add(c.life))
	return c.MockUser.Claims(scopes, usual)
}

// expectAtProvider says who is the next to sign in there.
func expectAtProvider(name string, life time.Duration, groups ...string) {
	stack.provider.QueueUser(colleague{&mockoidc.MockUser{Subject: name, Email: name + "@example.com", EmailVerified: true, Groups: groups}, life})
}

type tab struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) tab {
	launched := browser.Launch(t, chromedp.Flag("ignore-certificate-errors", true)) // the gateway's is the test's own
	t.Cleanup(func() { _ = chromedp.Cancel(launched) })
	return tab{t, browser.Tab(launched, t, 10*time.Minute)}
}

// another opens a second tab of the same browser.
func (b tab) another() (_ tab, closeIt func()) {
	ctx, closeIt := chromedp.NewContext(b.ctx)
	return tab{b.t, ctx}, closeIt
}

func (b tab) do(step chromedp.Action[chromedp.Void]) tab {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, step); err != nil {
		b.t.Fatal(err)
	}
	return b
}

// run runs a script that must give true. Each %s in it stands for one of texts.
func (b tab) run(script string, texts ...any) tab {
	b.t.Helper()
	for i, text := range texts {
		texts[i] = jsonval.Encode(text)
	}
	script = fmt.Sprintf(script, texts...)
	if done, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("{"+script+"}")); !done {
		b.t.Fatalf("%s: %v: %s", script, err, b.text())
	}
	return b
}

// text is empty while a page is on its way.
func (b tab) text() string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.readyState == "complete" && !document.querySelector("[inert]") ? document.body.innerText : ""`))
	return strings.Join(strings.Fields(text), " ")
}

func (b tab) until(text string) tab {
	b.t.Helper()
	for deadline := time.Now().Add(browserPatience); !strings.Contains(b.text(), text); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("the page never showed %q: %s", text, b.text())
		}
	}
	return b
}

func (b tab) open(path, thenShown string) tab {
	b.t.Helper()
	return b.do(chromedp.Navigate(stack.console.URL + path)).until(thenShown)
}

const labelled = `[...document.querySelectorAll("a, button")].find((e) => e.textContent.trim() === %s)`

func (b tab) press(label, thenShown string) tab {
	b.t.Helper()
	return b.run(labelled+`.click(); true`, label).until(thenShown)
}

func (b tab) offersNo(labels ...string) tab {
	b.t.Helper()
	for _, label := range labels {
		b.run("!"+labelled, label)
	}
	return b
}

func (b tab) fill(selector, value string) tab {
	b.t.Helper()
	return b.run(`const e = document.querySelector(%s); e.value = %s; e.dispatchEvent(new Event("input", {bubbles: true}))`, selector, value)
}

func (b tab) download(label string) (name, content string) {
	b.t.Helper()
	return browser.Download(b.ctx, b.t, browserPatience, func() { b.press(label, "") })
}

func TestTwoPeopleWithDifferentRightsUploadRunAndDownload(t *testing.T) {
	u := newUser(t)
	stack.playConsoleSecrets(t)
	stack.play(t, &agent{}, "/web")
	if got := stack.Outputs["Console"]; got != stack.console.URL+"/ui/" || stack.Outputs["RedirectUri"] != got+"signed-in" {
		t.Errorf("the stack's outputs are %v", stack.Outputs)
	}
	rows := "id,input,notes\n"
	for i := range 20 { // more than a function takes or gives
		rows += fmt.Sprintf("r%d,Question %[1]d,%s\n", i, noise(400_000))
	}
	expectAtProvider("ann", time.Hour, "qa", "another team")
	ann := newBrowser(t).open("/ui/", "ann@example.com").open(project+"/new", "Start from a file").fill("[name=name]", "hosted")
	ann.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{filepath.Join(u.dir, u.file("rows.csv", "%s", rows))}))
	ann.press("Create", "20 rows in the file").press("Import", "The file was imported")
	const hosted = project + "/datasets/hosted"
	ann.open(hosted+"/publish", "The first version").press("Publish", "The version was published")
	ann.open(hosted+"/suite", "New suite").fill("[name=yaml]", "dataset: hosted\nagent: {target: web}\nevaluators: [{type: contains, value: ok}]\n").
		press("Save", "Saved").press("Start a run", "20 passed")

	expectAtProvider("bo", time.Hour, "viewers")
	run := u.newestRun("hosted")
	bo := newBrowser(t).open(project+"/runs/"+run.ID, "by console:ann@example.com").until("bo@example.com").offersNo("Score again")
	if name, report := bo.download("Download the report"); name != run.ID+".html" || !strings.Contains(report, run.ID) {
		t.Errorf("the report %q has %.200s", name, report)
	}
	bo.open(hosted+"/runs", "20 of 20 passed").offersNo("Start a run", "Save a new suite").open(hosted+"/edit", "do not have the right to edit")
	if name, exported := bo.open(hosted+"/files", "Export").offersNo("Preview").download("CSV"); name != "hosted-draft.csv" || len(exported) < len(rows) {
		t.Errorf("the export %q has %d bytes of %d", name, len(exported), len(rows))
	}
	for _, entry := range ask[[]dataset.LogEntry](u, 0, "dataset", "log", "hosted") {
		if entry.Author != "console:ann@example.com" {
			t.Errorf("the log has %+v", entry)
		}
	}

	u.as(identity{name: session(privacyRole)}).must("dataset", "create", "kept", "--tag", "classification=pii")
	bo.open(project+"/datasets/kept", "kept for certain roles").press("Sign out", "You are signed out")
	expectAtProvider("cy", time.Hour, "privacy")
	if name, _ := bo.open(project+"/datasets/kept/files", "cy@example.com").download("JSONL"); name != "kept-draft.jsonl" {
		t.Errorf("the export of a tagged dataset is %q: %s", name, bo.text())
	}
	expectAtProvider("di", time.Hour, "another team")
	bo.press("Sign out", "You are signed out").press("Sign in", "di@example.com").open(hosted, "None of your groups has a role")

	logged, _ := os.ReadFile(stack.log.Name())
	if !strings.Contains(string(logged), `"path":"`+hosted+`/edit","caller":"console:bo@example.com","status":403`) {
		t.Error("the function's log does not say who was refused")
	}
	stack.expectRoom(t, "Console")
}

func TestASessionThatExpiresInAnEditLosesNothing(t *testing.T) {
	u := newUser(t)
	stack.playConsoleSecrets(t)
	u.publish("interrupted", 1, 1)
	b := newBrowser(t).open("/ui/signed-out", "You are signed out")
	const life = 20 * time.Second
	expectAtProvider("ann", life, "qa")
	b.open(project+"/datasets/interrupted/edit?id=s0", "Message 1")
	expired := time.After(life)
	b.run(`const e = [...document.querySelectorAll("textarea")].find((e) => e.value === "s0 turn 0"); e.value = "Typed in time"; true`)
	<-expired
	b.press("Save", "Your session has ended")
	u.expectDraft("interrupted", "s0 turn 0")

	expectAtProvider("ann", time.Hour, "qa")
	second, closeIt := b.another()
	second.open("/ui/sign-in", "ann@example.com")
	closeIt()
	b.press("Send it again", "Saved")
	u.expectDraft("interrupted", "Typed in time")
}

func TestAConsoleWithTheStacksOwnPoolPassesCfnLint(t *testing.T) {
	settings, out := stack.settings(), t.TempDir()
	settings["console"] = map[string]any{"groups": stack.consoleSettings().Groups}
	_, err := stack.run(testenv.Root(), stack.nodeTool("cdk"), "--no-notices", "synth", "--quiet", "--output="+out, "--context=evalgate="+string(jsonval.Encode(settings)))
	if err == nil {
		_, err = stack.run("", stack.python(), "tools/lint_template.py", filepath.Join(out, "Evalgate.template.json"))
	}
	if template, _ := os.ReadFile(filepath.Join(out, "Evalgate.template.json")); err != nil || !strings.Contains(string(template), "The Cognito pool to add people to") {
		t.Errorf("the template has no pool, or: %v", err)
	}
}
