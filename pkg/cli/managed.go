package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/front/agentcore"
	"evalgate/pkg/internal/front/agentcore/managed"
)

func (a *app) addManaged(tree commandTree) {
	tree.dataset.AddCommand(a.datasetPull(), a.datasetPush())
}

// copyFlags are those of a copy in either direction.
type copyFlags struct {
	region string
	mode   dataset.Mode
	dryRun bool
}

func (f *copyFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.region, "region", "", "AgentCore's `region` (default: that of your AWS configuration)")
	cmd.Flags().StringVar((*string)(&f.mode), "mode", "", "how to change a dataset that exists: append, upsert or replace")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show what would happen, and write nothing")
}

func (f *copyFlags) connect(ctx context.Context) (*managed.Service, error) {
	if !slices.Contains([]dataset.Mode{"", dataset.Append, dataset.Upsert, dataset.Replace}, f.mode) {
		return nil, fault.New(fault.Invalid, "mode %q is not known: use append, upsert or replace", f.mode)
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(f.region))
	if err != nil {
		return nil, fault.New(fault.Invalid, "could not load the AWS configuration: %w", err)
	}
	return managed.New(cfg)
}

// regionOf returns the region in an ARN, and nothing for a name or an id.
func regionOf(dataset string) string {
	if parts := strings.Split(dataset, ":"); len(parts) > 5 {
		return parts[3]
	}
	return ""
}

func (a *app) datasetPull() *cobra.Command {
	var f copyFlags
	var skipInvalid bool
	cmd := a.command("pull SOURCE [NAME]", "Copy a managed AgentCore dataset, given by name, id or ARN, into a draft",
		"  evalgate dataset pull market_trends\n  evalgate dataset pull market_trends@2 trends --mode replace --dry-run", cobra.RangeArgs(1, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			remote, err := pull(ctx, f, args[0])
			if err != nil {
				return err
			}
			name, err := draftName(append(args, remote.Name)[1])
			if err != nil {
				return err
			}
			how := importFlags{ImportOptions: dataset.ImportOptions{Mode: f.mode, DryRun: f.dryRun, SkipInvalid: skipInvalid}}
			switch _, err := c.Dataset(ctx, name); {
			case fault.CodeOf(err) == fault.NotFound:
				how.Create = a.specOf(remote)
			case err != nil:
				return err
			case f.mode == "":
				return fault.New(fault.Conflict, "dataset %q already exists; give another name, or use --mode append, upsert or replace (--dry-run shows what each would do)", name)
			}
			a.stdin = bytes.NewReader(jsonLines(remote.Items))
			return a.importFile(ctx, c, name, "-", how)
		})
	f.register(cmd)
	cmd.Flags().BoolVar(&skipInvalid, "skip-invalid", false, "copy the valid examples, list the others in a file, and exit 1")
	return cmd
}

func pull(ctx context.Context, f copyFlags, arg string) (managed.Remote, error) {
	source, version, versioned := strings.Cut(arg, "@")
	if !versioned || strings.EqualFold(version, agentcore.Draft) {
		version = agentcore.Draft
	} else if _, err := strconv.ParseUint(version, 10, 63); err != nil {
		return managed.Remote{}, fault.New(fault.Invalid, "AgentCore's versions are numbers; write %s@3, or just %[1]s for its draft", source)
	}
	f.region = cmp.Or(f.region, regionOf(source))
	service, err := f.connect(ctx)
	if err != nil {
		return managed.Remote{}, err
	}
	remote, err := service.Pull(ctx, source, version)
	if err == nil && len(remote.Items) == 0 {
		err = fault.New(fault.Invalid, "AgentCore's %s has no examples, so nothing was pulled", arg)
	}
	return remote, err
}

// specOf describes the copy of a managed dataset, without the tags that evalgate would refuse.
func (a *app) specOf(remote managed.Remote) *dataset.Spec {
	spec := dataset.Spec{Description: remote.Spec.Description, Tags: map[string]string{}, Layout: dataset.Layout{Schema: dataset.Scenarios}}
	for _, key := range slices.Sorted(maps.Keys(remote.Spec.Tags)) {
		spec.Tags[key] = remote.Spec.Tags[key]
		if err := spec.Validate(); err != nil {
			a.note("Note: a tag is left out: %v", err)
			delete(spec.Tags, key)
		}
	}
	return &spec
}

func jsonLines(items []dataset.Item) (lines []byte) {
	for _, item := range items {
		lines = append(append(lines, oneLine(string(item.Data))...), '\n')
	}
	return lines
}

func (a *app) datasetPush() *cobra.Command {
	var f copyFlags
	var publish bool
	var output string
	cmd := a.command("push REF [TARGET]", "Copy scenarios to a managed AgentCore dataset, or to a file that its Python SDK reads",
		"  evalgate dataset push support@3 --publish\n  evalgate dataset push support support_desk --mode replace --dry-run\n  evalgate dataset push support -o support.jsonl", cobra.RangeArgs(1, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			if output != "" && len(args) > 1 {
				return fault.New(fault.Invalid, "give either a TARGET or --output, not both")
			}
			p, warnings, err := readForPush(ctx, c, args[0], output == "")
			if err != nil {
				return err
			}
			if output != "" {
				return a.pushToFile(output, p.Items, warnings)
			}
			p.Target, p.Mode, p.DryRun, p.Publish = append(args, p.Target)[1], f.mode, f.dryRun, publish
			f.region = cmp.Or(f.region, regionOf(p.Target))
			service, err := f.connect(ctx)
			if err != nil {
				return err
			}
			pushed, err := service.Push(ctx, p)
			if err != nil {
				return err
			}
			pushed.Warnings = append(pushed.Warnings, warnings...)
			a.noteWarnings(pushed.Warnings)
			return a.print(pushed, func(w io.Writer) { printPushed(w, p.Target, pushed) })
		})
	f.register(cmd)
	cmd.Flags().BoolVar(&publish, "publish", false, "then publish the managed draft as a version")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write a JSONL `file`, and call no AWS service")
	for _, other := range []string{"publish", "mode", "dry-run", "region"} {
		cmd.MarkFlagsMutuallyExclusive("output", other)
	}
	return cmd
}

// readForPush reads a version's scenarios in AgentCore's spellings. If bounded, they must fit a managed dataset.
func readForPush(ctx context.Context, c *client.Client, arg string, bounded bool) (p managed.Push, warnings []fault.Problem, _ error) {
	ref, err := dataset.ParseRef(arg, dataset.Draft)
	if err != nil {
		return p, nil, err
	}
	d, err := c.Dataset(ctx, ref.Name)
	if err != nil {
		return p, nil, err
	}
	if d.Schema == dataset.Table {
		return p, nil, fault.New(fault.Invalid, "%s is a table, and AgentCore holds only scenarios; `evalgate dataset export` writes tables", d.Name)
	}
	p = managed.Push{Target: d.Name, Spec: d.Spec}
	for item, err := range c.Items(ctx, ref) {
		if err != nil {
			return p, nil, err
		}
		if bounded && len(p.Items) == managed.MaxItems {
			return p, nil, fault.New(fault.Invalid, "%s has more than the %d examples that an AgentCore dataset holds; split it, or let AgentCore's clients read it through `evalgate serve`", ref, managed.MaxItems)
		}
		spelt, lost := managed.Respell(item)
		p.Items, warnings = append(p.Items, spelt), append(warnings, lost...)
	}
	if len(p.Items) == 0 {
		return p, nil, fault.New(fault.Invalid, "%s has no items, so nothing was pushed", ref)
	}
	return p, warnings, nil
}

func (a *app) pushToFile(path string, items []dataset.Item, warnings []fault.Problem) error {
	if err := writeOutput(path, func(w io.Writer) error {
		_, err := w.Write(jsonLines(items))
		return err
	}); err != nil {
		return err
	}
	a.noteWarnings(warnings)
	return a.print(struct {
		File     string          `json:"file"`
		Rows     int             `json:"rows"`
		Warnings []fault.Problem `json:"warnings,omitempty"`
	}{path, len(items), warnings}, func(w io.Writer) { fmt.Fprintf(w, "Wrote %d scenarios to %s\n", len(items), path) })
}

func (a *app) noteWarnings(warnings []fault.Problem) {
	for i, warning := range warnings {
		if i == fault.MaxProblems {
			a.note("Warning: %d more; --json lists them all", len(warnings)-i)
			return
		}
		a.note("Warning: %s", warning)
	}
}

func printPushed(w io.Writer, target string, pushed managed.Pushed) {
	verb := "Pushed"
	if pushed.DryRun {
		verb = "Would push"
	}
	fmt.Fprintf(w, "%s to %s: %d added, %d changed, %d removed, %d unchanged\n", verb, cmp.Or(pushed.ID, target), pushed.Added, pushed.Changed, pushed.Removed, pushed.Unchanged)
	if pushed.Version != "" {
		fmt.Fprintf(w, "Published there as version %s\n", pushed.Version)
	}
}
