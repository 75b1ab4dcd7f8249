package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/text"
)

// print writes a command's result: value with --json, otherwise what text writes, with tabs aligned as columns.
func (a *app) print(value any, text func(w io.Writer)) error {
	a.bar.clear()
	a.printed = true
	if a.json {
		encoder := json.NewEncoder(a.stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	var out bytes.Buffer
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	text(table)
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(a.stdout, printable(out.String()))
	return err
}

// printList prints up to limit entries (0 is all) as a JSON array or a table. With none, it notes what to do.
func printList[T any](a *app, entries iter.Seq2[T, error], limit int, header, whenEmpty string, row func(T) []string) error {
	list := []T{}
	for entry, err := range entries {
		if err != nil {
			return err
		}
		if list = append(list, entry); len(list) == limit {
			break
		}
	}
	return a.print(list, func(w io.Writer) {
		if len(list) == 0 {
			a.note("%s", whenEmpty)
			return
		}
		fmt.Fprintln(w, header)
		for _, entry := range list {
			cells := row(entry)
			for i := range cells {
				cells[i] = oneLine(cells[i])
			}
			fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
	})
}

// each yields a list's entries.
func each[T any](list []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for i := 0; i < len(list) && yield(list[i], nil); i++ {
		}
	}
}

// note writes a line for people to stderr.
func (a *app) note(format string, args ...any) {
	a.bar.clear()
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...)))
}

// printable keeps users' and agents' text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return '\uFFFD'
		}
		return r
	}, text)
}

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ", "\t", " ")

func oneLine(text string) string { return lineBreaks.Replace(text) }

var shorten = text.Clip

func when(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progressBar shows one step at a time: as a bar on a terminal, and elsewhere as a line now and then.
type progressBar struct {
	mutex  sync.Mutex
	bar    *progressbar.ProgressBar
	shown  dataset.Progress
	logged time.Time
}

func (b *progressBar) show(w io.Writer, p dataset.Progress) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if !isTerminal(w) {
		if b.logged.IsZero() {
			b.logged = time.Now()
		} else if time.Since(b.logged) > 15*time.Second {
			fmt.Fprintf(w, "%s: %d of %d\n", p.Step, p.Done, max(p.Done, p.Total))
			b.logged = time.Now()
		}
		return
	}
	if b.bar == nil || p.Step != b.shown.Step || p.Total != b.shown.Total {
		b.clearLocked()
		total := p.Total
		if total == 0 {
			total = -1 // a spinner
		}
		b.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(p.Step),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetSpinnerChangeInterval(0))
	}
	b.shown = p
	_ = b.bar.Set64(p.Done) // a bar that cannot be drawn is no reason to stop
}

func (b *progressBar) clear() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.clearLocked()
}

func (b *progressBar) clearLocked() {
	if b.bar != nil {
		_ = b.bar.Clear() // as in show
		b.bar = nil
	}
}

// progress shows a call's progress on stderr.
func (a *app) progress() client.CallOption {
	return client.OnProgress(func(p dataset.Progress) { a.bar.show(a.stderr, p) })
}
