package web_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
)

const markup = `"'></textarea><script>alert(1)</script><img src=x onerror=alert(1)>`

// inert fails if the page has script or style of its own, or would load anything from another host.
func (p page) inert() page {
	p.t.Helper()
	if policy := p.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		p.t.Fatalf("%s has the policy %q", p.address, policy)
	}
	for _, n := range elements(p.root) {
		if n.Data == "style" || n.Data == "script" && get(n, "src") != "/ui/static/console.js" {
			p.t.Fatalf("%s has a %s element", p.address, n.Data)
		}
		for _, a := range n.Attr {
			if strings.HasPrefix(a.Key, "on") || a.Key == "style" || a.Key == "src" && !strings.HasPrefix(a.Val, "/ui/") ||
				a.Key == "href" && strings.HasPrefix(strings.ToLower(a.Val), "javascript") {
				p.t.Fatalf("%s has <%s %s=%q>", p.address, n.Data, a.Key, a.Val)
			}
		}
	}
	return p
}

func TestUsersTextStaysText(t *testing.T) {
	text := jsonval.Quote(markup)
	written := jsonval.Quote("**bold** " + markup + " [a](javascript:alert(1)) <javascript:alert(1)> ![b](https://example.com/b.png)\n\n<div>block</div>\n\n|a|\n|-:|\n|1|")
	c := newConsole(t).create([]dataset.Column{
		{Name: "id", Type: dataset.String, Description: markup}, {Name: "prose", Type: dataset.String, Display: "markdown"},
		{Name: "parts", Type: dataset.Multimodal}, {Name: "steps", Type: dataset.Trajectory},
	}, fmt.Sprintf(`{"id":%s,"prose":%s,"parts":[{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}],`+
		`"steps":{"agent_steps":[{"type":"tool","name":%[1]s}]}}`, text, written))
	must(c.UpdateDataset(t.Context(), "cases", dataset.Update{Title: new(markup), SetTags: map[string]string{"k": markup}}))(t)
	must(c.Publish(t.Context(), "cases", dataset.Publication{Note: markup}))(t)
	for _, address := range []string{root + "/", base, base + "/columns", base + "/settings", base + "/versions", base + "/files", base + "/runs"} {
		c.open(address).shows(200, markup).inert()
	}
	item := c.open(base).follow(markup).shows(200, "prose", markup, "[image] b", "<div>block</div>", "https://example.com/a.png", markup).inert()
	item.named("strong", "bold")
	item.follow("Edit").inert().holds("id (required)", markup)
}

func TestMediaIsPlayedAndNeverRun(t *testing.T) {
	const gif, svg = "GIF89a\x01\x00\x01\x00", `<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>`
	c := newConsole(t).create([]dataset.Column{{Name: "id", Type: dataset.String}, {Name: "parts", Type: dataset.Multimodal}})
	item := c.open(base+"/edit").fill("id (required)", "x").fill("Add an image", "plain text").press("Save").shows(400, "is not an image").
		fill("Add an image", gif).press("Save").shows(200, "Saved").inert()
	image := c.open(get(elements(item.root, "img")[1], "src"))
	if image.Body.String() != gif || image.Header().Get("Content-Type") != "image/gif" {
		t.Errorf("the image came back as %q, %v", image.Body, image.Header())
	}
	sum, _ := dataset.MediaSum(must(c.AddMedia(t.Context(), "cases", strings.NewReader(svg), int64(len(svg))))(t))
	header := c.open(base + "/media/" + sum).shows(200).Header()
	if header.Get("Content-Type") != "application/octet-stream" || header.Get("Content-Disposition") != "attachment" ||
		!strings.HasPrefix(header.Get("Content-Security-Policy"), "sandbox") {
		t.Errorf("an SVG is served with %v", header)
	}
}

func TestAudioAndVideoGetPlayers(t *testing.T) {
	c := newConsole(t).create([]dataset.Column{{Name: "id", Type: dataset.String}, {Name: "parts", Type: dataset.Multimodal}})
	c.open(base+"/edit").fill("id (required)", "x").fill("Add an image", "RIFF\x24\x00\x00\x00WAVEfmt ").press("Add text").
		fill("Text", "What is said?").fill("Add an image", "\x1a\x45\xdf\xa3").press("Save").shows(200, "Saved", "What is said?")
	for tag, want := range map[string]string{"audio": "audio/wave", "video": "video/webm"} {
		if got := c.open(get(c.open(base).named(tag, ""), "src")).Header().Get("Content-Type"); got != want {
			t.Errorf("the %s is served as %q", tag, got)
		}
	}
}

func TestAnotherSiteCannotAct(t *testing.T) {
	c := newConsole(t).create(nil)
	destroy := func(method, header, value string) page {
		r := httptest.NewRequest(method, base+"/destroy?confirm=cases", nil)
		r.Header.Set(header, value)
		return send(t, c, r)
	}
	destroy("POST", "Sec-Fetch-Site", "cross-site").shows(403)
	destroy("POST", "Sec-Fetch-Site", "same-site").shows(403)
	destroy("POST", "Origin", "http://elsewhere.example").shows(403)
	destroy("GET", "Sec-Fetch-Site", "same-origin").shows(404)
	c.open(base).shows(200)
	destroy("POST", "Sec-Fetch-Site", "same-origin").shows(200, "Deleted")
}

func TestAFileOverTheLimitIsRefusedUnread(t *testing.T) {
	r := httptest.NewRequest("POST", base+"/upload", strings.NewReader(""))
	r.Header.Set("Content-Type", "multipart/form-data; boundary=x")
	r.ContentLength = 2 * dataset.MaxFileBytes
	send(t, newConsole(t), r).shows(400, "over the limit of 500 MB")
}
