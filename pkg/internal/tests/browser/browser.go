// Package browser starts a headless Chromium, which must be on PATH, for the tests of web pages.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	protocol "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
)

// Launch returns the context of a new browser's first tab. chromedp.Cancel ends it.
func Launch(t *testing.T, more ...chromedp.ExecAllocatorOption) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Getuid() == 0), chromedp.WindowSize(1280, 900), chromedp.StartTimeout(time.Minute),
	}
	for _, flag := range []string{"disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, _ := chromedp.NewContext(context.Background(), chromedp.WithAllocatorOptions(append(options, more...)...))
	if err := chromedp.Do(ctx, chromedp.Navigate("about:blank")); err != nil { // the browser lives as long as its first call's context
		t.Fatal(err)
	}
	return ctx
}

// Tab opens one until the test ends. It fails the test if a page logs an error other than a refused request,
// as it does for anything that the content policy blocks.
func Tab(browser context.Context, t *testing.T, life time.Duration) context.Context {
	ctx, stop := context.WithTimeout(browser, life)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	if err := chromedp.Do(ctx, chromedp.Navigate("about:blank")); err != nil {
		t.Fatal(err)
	}
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range messages {
			refusal := strings.Contains(fmt.Sprint(message), "responded with a status of 4")
			if err == nil && message.Type == "error" && !refusal {
				t.Errorf("the browser logged %+v", message)
			}
		}
	}()
	t.Cleanup(func() { stop(); <-read })
	return ctx
}

// Download returns the name and the content of the file that the browser saves after begin, or no name if it saves none in time.
func Download(ctx context.Context, t *testing.T, patience time.Duration, begin func()) (name, content string) {
	t.Helper()
	folder := t.TempDir()
	if _, err := chromedp.CallBrowser(ctx, protocol.SetDownloadBehavior, protocol.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder}); err != nil {
		t.Fatal(err)
	}
	begin()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		files, _ := os.ReadDir(folder) // the test made it
		if len(files) != 1 || strings.HasSuffix(files[0].Name(), ".crdownload") || strings.HasPrefix(files[0].Name(), ".") {
			continue
		}
		saved, err := os.ReadFile(filepath.Join(folder, files[0].Name()))
		if err != nil {
			t.Fatal(err)
		}
		return files[0].Name(), string(saved)
	}
	return "", ""
}
