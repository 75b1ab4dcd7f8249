package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

func (a *app) itemCommands() []*cobra.Command {
	return []*cobra.Command{a.itemList(), a.itemShow(), a.itemAdd(), a.itemEdit(), a.itemDelete()}
}

func (a *app) itemList() *cobra.Command {
	var q dataset.ItemQuery
	var limit int
	cmd := a.command("list REF", "List items in order", "  evalgate item list support@2 --search refund", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			ref, err := dataset.ParseRef(args[0], dataset.Draft)
			if err != nil {
				return err
			}
			q.Limit = min(cmp.Or(limit, 1000), 1000)
			items := func(yield func(dataset.Item, error) bool) {
				for more := true; more; {
					page, err := c.ItemPage(ctx, ref, q)
					if err != nil {
						yield(dataset.Item{}, err)
					}
					for _, item := range page.Items {
						if !yield(item, nil) {
							return
						}
					}
					q.Token, more = page.Next, page.Next != ""
				}
			}
			return printList(a, items, limit, "ID\tDATA", "No items.", func(item dataset.Item) []string {
				return []string{item.ID, shorten(string(item.Data), 110)}
			})
		})
	cmd.Flags().StringVar(&q.Search, "search", "", "only items with this `text` in their id or values")
	cmd.Flags().IntVar(&q.Offset, "offset", 0, "skip this many items first")
	cmd.Flags().IntVar(&limit, "limit", 0, "show at most this many")
	return cmd
}

func (a *app) itemShow() *cobra.Command {
	return a.command("show REF ID", "Print one item", "  evalgate item show support@2 refund-1", cobra.ExactArgs(2),
		func(ctx context.Context, c *client.Client, args []string) error {
			ref, err := dataset.ParseRef(args[0], dataset.Draft)
			if err != nil {
				return err
			}
			item, err := c.Item(ctx, ref, args[1])
			if err != nil {
				return err
			}
			var indented bytes.Buffer
			if err := json.Indent(&indented, item.Data, "", "  "); err != nil {
				return err
			}
			return a.print(item, func(w io.Writer) { fmt.Fprintln(w, &indented) })
		})
}

// batchFlags are those of the commands that write items.
type batchFlags struct {
	writeFlags
	file   string
	dryRun bool
}

func (f *batchFlags) register(cmd *cobra.Command, takesItems bool) *cobra.Command {
	if takesItems {
		cmd.Flags().StringVarP(&f.file, "file", "f", "-", "read JSON items from this file, when no argument gives them")
	}
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show what would change")
	return f.writeFlags.register(cmd)
}

func (a *app) itemAdd() *cobra.Command {
	var f batchFlags
	return f.register(a.command("add NAME [JSON]", "Add up to 1,000 items to the draft, wholly or not at all",
		`  evalgate item add support '{"scenario_id": "hello", "turns": [{"input": "Hello"}]}'`+"\n  evalgate item add support --file more.jsonl", cobra.RangeArgs(1, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			items, lines, err := a.readItems(f.file, args[1:])
			if err != nil {
				return err
			}
			return a.writeItems(ctx, c, args[0], dataset.Batch{Mode: dataset.Append, Items: items}, lines, f)
		}), true)
}

func (a *app) itemEdit() *cobra.Command {
	var f batchFlags
	var texts, values, unset []string
	cmd := a.command("edit NAME [ID] [JSON]", "Replace items of the draft, or change some fields of one",
		`  evalgate item edit support hello --set scenario_description=Greeting --set-json 'metadata={"priority": "low"}'`+
			"\n"+`  evalgate item edit support hello '{"scenario_id": "hello", "turns": [{"input": "Hi"}]}'`+"\n  evalgate item edit support --file edited.jsonl", cobra.RangeArgs(1, 3),
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			batch, lines := dataset.Batch{Mode: dataset.Edit}, []int{0}
			switch patching := len(texts)+len(values)+len(unset) > 0; {
			case patching && len(args) != 2:
				err = fault.New(fault.Invalid, "--set, --set-json and --unset change one item; give its id and no JSON")
			case patching:
				batch.Items, err = patchItem(ctx, c, args[0], args[1], &f.writeFlags, texts, values, unset)
			default:
				batch.Items, lines, err = a.readItems(f.file, args[min(2, len(args)):])
			}
			if err == nil && len(args) > 1 && len(batch.Items) != 1 {
				err = fault.New(fault.Invalid, "found %d items for the one id %q; leave out the id to edit several", len(batch.Items), args[1])
			}
			if err != nil {
				return err
			}
			if len(args) > 1 {
				batch.Items[0].ID = args[1]
			}
			return a.writeItems(ctx, c, args[0], batch, lines, f)
		})
	cmd.Flags().StringArrayVar(&texts, "set", nil, "set a field to text, as FIELD=TEXT (repeatable)")
	cmd.Flags().StringArrayVar(&values, "set-json", nil, "set a field to any value, as FIELD=JSON (repeatable)")
	cmd.Flags().StringArrayVar(&unset, "unset", nil, "remove a `field` (repeatable)")
	return f.register(cmd, true)
}

// patchItem returns the item with its fields changed, and makes the write conditional on what it read.
func patchItem(ctx context.Context, c *client.Client, arg, id string, write *writeFlags, texts, values, unset []string) ([]dataset.Item, error) {
	name, err := draftName(arg)
	if err != nil {
		return nil, err
	}
	d, err := c.Dataset(ctx, name)
	if err != nil {
		return nil, err
	}
	write.ifMatch = cmp.Or(write.ifMatch, d.Revision)
	item, err := c.Item(ctx, dataset.Ref{Name: name}, id)
	if err != nil {
		return nil, err
	}
	fields, _ := jsonval.Members(item.Data)
	for i, pair := range append(texts, values...) {
		assignment, err := parsePairs([]string{pair})
		if err != nil {
			return nil, err
		}
		for field, text := range assignment {
			value := json.RawMessage(text)
			switch {
			case !utf8.ValidString(pair):
				return nil, fault.New(fault.Invalid, "the value for %q is not UTF-8 text; set the terminal's encoding to UTF-8", field)
			case i < len(texts):
				value = textFor(d.Layout, field, text)
			case !json.Valid(value):
				return nil, fault.New(fault.Invalid, "the value of --set-json %s is not JSON; correct it, or use --set for text", field)
			}
			fields = fields.Set(columnFor(d.Layout, field), value)
		}
	}
	for _, field := range unset {
		fields = fields.Without(columnFor(d.Layout, field))
	}
	return []dataset.Item{{ID: id, Data: fields.JSON()}}, nil
}

// columnFor returns the name of the column that a field means, or the field itself if it means none.
func columnFor(layout dataset.Layout, field string) string {
	column, _ := layout.Column(field)
	return cmp.Or(column.Name, field)
}

// textFor quotes text, unless it is a value of a column that takes no text, as 5 is for an int.
func textFor(layout dataset.Layout, field, text string) json.RawMessage {
	quoted := jsonval.Quote(text)
	column, err := layout.Column(field)
	if value, notJSON := jsonval.Compact([]byte(text)); err == nil && notJSON == nil && column.Type.Check(quoted) != nil {
		return value
	}
	return quoted
}

func (a *app) itemDelete() *cobra.Command {
	var f batchFlags
	return f.register(a.command("delete NAME ID...", "Delete items from the draft, wholly or not at all", "  evalgate item delete support hello refund-1", cobra.MinimumNArgs(2),
		func(ctx context.Context, c *client.Client, args []string) error {
			return a.writeItems(ctx, c, args[0], dataset.Batch{Delete: args[1:]}, nil, f)
		}), false)
}

// readItems reads JSON objects, or lists of them, from the argument or else the file. It also returns each one's line.
func (a *app) readItems(file string, args []string) (items []dataset.Item, lines []int, err error) {
	var text []byte
	switch {
	case len(args) > 0 && args[0] != "-":
		text = []byte(args[0])
	case file == "-" && isTerminal(a.stdin):
		return nil, nil, fault.New(fault.Invalid, "give the items as an argument, with --file, or on standard input")
	default:
		if text, err = a.readInput(file, dataset.MaxBatchBytes); err != nil {
			return nil, nil, fmt.Errorf("%w; `evalgate dataset import` takes large files", err)
		}
	}
	if text, err = withoutMark(text); err != nil {
		return nil, nil, err
	}
	line, counted := 1, 0
	decoder := json.NewDecoder(bytes.NewReader(text))
	if jsonval.Kind(text) == '[' && json.Valid(text) {
		_, _ = decoder.Token() // the text is valid
	}
	for decoder.More() {
		start := len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], ", \t\r\n"))
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		var item dataset.Item
		if err := decoder.Decode(&item.Data); err != nil {
			return nil, nil, malformed(text[start:], line, err)
		}
		if fields, _ := jsonval.Members(item.Data); fields.Get(dataset.IDColumn) != nil {
			item = dataset.Item{ID: jsonval.Text(fields.Get(dataset.IDColumn)), Data: fields.Without(dataset.IDColumn).JSON()}
		}
		items, lines = append(items, item), append(lines, line)
	}
	if rest := bytes.TrimSpace(text[decoder.InputOffset():]); len(rest) > 0 && !json.Valid(text) {
		return nil, nil, fault.New(fault.Invalid, "there is a stray %q after the item on line %d; remove it", rest[:1], line)
	}
	if len(items) == 0 {
		return nil, nil, fault.New(fault.Invalid, "found no items; give one JSON object for each")
	}
	return items, lines, nil
}

// malformed names the line of the fault in text, whose first value starts on a line and was refused with err.
func malformed(text []byte, line int, err error) error {
	at := line
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		at += bytes.Count(bytes.TrimSpace(text[:syntax.Offset]), []byte("\n"))
	}
	if at > line {
		return fault.New(fault.Invalid, "line %d is not valid JSON, in the value that starts on line %d: %w; correct it there", at, line, err)
	}
	return fault.New(fault.Invalid, "line %d is not valid JSON: %w; correct it there", line, err)
}

func (a *app) writeItems(ctx context.Context, c *client.Client, arg string, batch dataset.Batch, lines []int, f batchFlags) error {
	name, err := draftName(arg)
	if err != nil {
		return err
	}
	batch.DryRun = f.dryRun
	result, err := c.WriteItems(ctx, name, batch, f.options()...)
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		for i, p := range refusal.Problems {
			if p.Line > 0 && p.Line <= len(lines) {
				refusal.Problems[i].Line = lines[p.Line-1]
			}
		}
	}
	if err != nil {
		return err
	}
	return a.print(result, func(w io.Writer) {
		printChanges(w, result.Diff)
		fmt.Fprintln(w, summarizeWrite(name, result))
	})
}

// summarizeWrite says in one line what a write did to a draft.
func summarizeWrite(name string, result dataset.WriteResult) string {
	if result.DryRun {
		return fmt.Sprintf("%s (dry run, nothing written): %s", name, summarize(result.Diff))
	}
	return fmt.Sprintf("%s: %s; the draft is at revision %d", name, summarize(result.Diff), result.Revision)
}
