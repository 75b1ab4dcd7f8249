package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

const columnTypes = "string, int, float, boolean, object, array, multimodal, trajectory or json"

func (a *app) columnCommands() []*cobra.Command {
	return []*cobra.Command{
		a.columnList(),
		a.describingCommand(dataset.AddColumn, "Add a column to the draft", "  evalgate column add faq priority --type int --default 3 --required"),
		a.describingCommand(dataset.UpdateColumn, "Change a column's description, display format, type or constraints", "  evalgate column update faq answer --display markdown --required"),
		a.columnCommand("rename NAME COLUMN NEW", "Rename a column of the draft", "  evalgate column rename faq question input",
			func(args []string) (dataset.ColumnChange, error) {
				return dataset.ColumnChange{Action: dataset.UpdateColumn, Rename: args[2]}, nil
			}),
		a.columnCommand("retype NAME COLUMN TYPE", "Change a column's type, if every value converts without loss", "  evalgate column retype faq priority float",
			func(args []string) (dataset.ColumnChange, error) {
				t := dataset.Type(strings.ToLower(args[2]))
				return dataset.ColumnChange{Action: dataset.UpdateColumn, Type: t}, t.Validate()
			}),
		a.columnCommand("drop NAME COLUMN", "Remove a column and its values from the draft; versions keep theirs", "  evalgate column drop faq notes",
			func([]string) (dataset.ColumnChange, error) {
				return dataset.ColumnChange{Action: dataset.DropColumn}, nil
			}),
	}
}

func (a *app) columnList() *cobra.Command {
	return a.command("list REF", "List the columns of the draft or a version", "  evalgate column list faq@2", cobra.ExactArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			ref, err := dataset.ParseRef(args[0], dataset.Draft)
			if err != nil {
				return err
			}
			v, err := c.Version(ctx, ref)
			if err != nil {
				return err
			}
			return printList(a, each(v.Columns), 0, "COLUMN\tTYPE\tRULES\tHEADING\tDESCRIPTION", "No columns. A table gets them from an import, or from `evalgate column add`.",
				func(column dataset.Column) []string {
					var rules []string
					if column.Name == v.Key {
						rules = append(rules, "key")
					}
					if column.Required {
						rules = append(rules, "required")
					}
					if column.JSONSchema != nil {
						rules = append(rules, "schema")
					}
					return []string{column.Name, string(column.Type), strings.Join(rules, ", "), shorten(column.Header, 40), shorten(column.Description, 60)}
				})
		})
}

// columnCommand returns one whose arguments are a dataset, a column and whatever else use names.
func (a *app) columnCommand(use, short, example string, describe func(args []string) (dataset.ColumnChange, error)) *cobra.Command {
	var write writeFlags
	return write.register(a.command(use, short, example, cobra.ExactArgs(strings.Count(use, " ")),
		func(ctx context.Context, c *client.Client, args []string) error {
			name, err := draftName(args[0])
			if err != nil {
				return err
			}
			change, err := describe(args)
			if err != nil {
				return err
			}
			change.Name = args[1]
			result, err := c.ChangeColumn(ctx, name, change, write.options(a.progress())...)
			if err != nil {
				return err
			}
			return a.print(result, func(w io.Writer) { fmt.Fprintln(w, summarizeWrite(name, result)) })
		}))
}

// describingCommand returns `column add` or `column update`, which set only what their flags give.
func (a *app) describingCommand(action dataset.ColumnAction, short, example string) *cobra.Command {
	var typ, description, display, schemaFile, fill string
	var required bool
	var cmd *cobra.Command
	cmd = a.columnCommand(string(action)+" NAME COLUMN", short, example, func([]string) (change dataset.ColumnChange, err error) {
		change = dataset.ColumnChange{
			Action: action, Type: dataset.Type(strings.ToLower(typ)), Description: ifGiven(cmd, "description", &description),
			Display: ifGiven(cmd, "display", &display), Required: ifGiven(cmd, "required", &required), Default: ifGiven(cmd, "default", &fill),
		}
		if schemaFile != "" {
			change.JSONSchema, err = a.readSchema(schemaFile)
		}
		return change, err
	})
	flags := cmd.Flags()
	flags.StringVar(&typ, "type", "", columnTypes)
	flags.StringVar(&description, "description", "", "what the column holds")
	flags.StringVar(&display, "display", "", "how to show it: plain, markdown, json, yaml or code")
	flags.BoolVar(&required, "required", false, "refuse rows without a value; --required=false allows them")
	flags.StringVar(&schemaFile, "json-schema", "", "a JSON Schema that values must meet, as a `file` or inline; {} removes it")
	if action == dataset.AddColumn {
		flags.StringVar(&fill, "default", "", "a `value` for the rows that the draft already has")
	} else {
		cmd.MarkFlagsOneRequired("type", "description", "display", "required", "json-schema")
	}
	return cmd
}

func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

func (a *app) readSchema(source string) (schema []byte, err error) {
	if schema = []byte(source); !strings.HasPrefix(strings.TrimSpace(source), "{") {
		if schema, err = a.readInput(source, dataset.MaxItemBytes); err != nil {
			return nil, err
		}
	}
	if schema, err = withoutMark(schema); err == nil {
		schema, err = jsonval.Compact(schema)
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "the JSON Schema is not valid JSON: %w", err)
	}
	return schema, nil
}
