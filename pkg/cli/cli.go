// Package cli is the evalgate command.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/load"
	"evalgate/pkg/internal/local"
)

// version is set by `make dist`.
var version string

// exit is an exit code other than 0. As an error, it ends a command that has said all it has to say.
type exit int

const (
	exitFailed     exit = 1 // the gate failed, or rows were skipped
	exitRefused    exit = 2 // bad usage or refused input
	exitUnmeasured exit = 3 // could not measure or could not reach
)

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// app is one invocation: its streams, its global flags and what it has opened.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	project, home, endpoint string
	json, here              bool

	// serving means that others can send requests, so no suite may run code.
	serving bool
	// began is false while an error can only be one of usage.
	began   bool
	printed bool
	local   *local.Local
	bar     progressBar
}

// Main runs the command line args, and returns its exit code. Cancelling ctx is Ctrl-C.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	load.LimitGarbage()
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	a.bar.clear()
	if a.local != nil {
		err = cmp.Or(err, a.local.Close())
	}
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}
	if !a.began {
		err = fault.New(fault.Invalid, "%w\nSee `%s --help`.", err, cmd.CommandPath())
	}
	return int(a.fail(err))
}

// fail says what went wrong, and returns the exit code for it.
func (a *app) fail(err error) exit {
	if errors.Is(err, context.Canceled) {
		err = fault.New(fault.Unavailable, "interrupted")
	}
	err = a.explainFullDisk(err)
	a.note("evalgate: %v", err)
	code := fault.CodeOf(err)
	if a.json && !a.printed {
		failure := *fault.Public(err)
		if code == fault.Internal {
			failure.Message = err.Error()
		}
		_ = a.print(map[string]fault.Error{"error": failure}, nil) // stderr has it too
	}
	if code == fault.Unavailable || code == fault.Internal {
		return exitUnmeasured
	}
	return exitRefused
}

func (a *app) rootCommand() *cobra.Command {
	root := group("evalgate", "Versioned test datasets for AI agents, and a release gate that runs them")
	root.Long = root.Short + `.

Data lives in a local folder, or with EVALGATE_ENDPOINT in a deployed stack.
Exit codes: 0 passed or done; 1 the gate failed, or rows were skipped; 2 bad usage or refused input;
3 could not measure or could not reach.`
	root.Example = `  evalgate init
  evalgate dataset create support --from scenarios.jsonl
  evalgate dataset publish support
  evalgate eval suite.yaml`
	root.Version, root.SilenceErrors, root.SilenceUsage = buildVersion(), true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		a.began = err == nil
		a.serving = cmd.Name() == "serve"
		return err
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.project, "project", cmp.Or(os.Getenv("EVALGATE_PROJECT"), "default"), "project (EVALGATE_PROJECT)")
	flags.StringVar(&a.home, "home", cmp.Or(os.Getenv("EVALGATE_HOME"), ".evalgate"), "local data folder (EVALGATE_HOME)")
	flags.StringVar(&a.endpoint, "endpoint", os.Getenv("EVALGATE_ENDPOINT"), "a deployed stack or a running serve (EVALGATE_ENDPOINT)")
	flags.BoolVar(&a.json, "json", false, "print JSON")

	datasets := group("dataset", "Create, fill, publish and compare datasets", append(a.datasetCommands(), a.versionCommands()...)...)
	runs := group("run", "Read, compare, approve and repeat runs", append(a.runCommands(), a.resultCommands()...)...)
	runs.PersistentFlags().BoolVar(&a.here, "here", false, "work on the runs that eval --here made on this machine")
	root.AddCommand(datasets, runs, group("item", "List, add, edit and delete items", a.itemCommands()...), a.evalCommand(), a.sweepCommand())
	tree := commandTree{root, datasets, runs}
	for _, add := range []func(commandTree){
		a.addTransfer, a.addInit, a.addReport, a.addDoctor, a.addGrow, a.addPolicy, a.addPipeline, a.addServe, a.addManaged,
		a.addMonitor, a.addErasure, a.addBackup,
	} {
		add(tree)
	}
	return root
}

// commandTree is where features hang their commands.
type commandTree struct{ root, dataset, run *cobra.Command }

// group returns a command that only holds others. A misspelt subcommand is an error, never help and exit 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, SuggestionsMinimumDistance: 2}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cmd.SetOut(cmd.ErrOrStderr())
		return cmp.Or[error](cmd.Help(), exitRefused)
	}
	cmd.AddCommand(commands...)
	return cmd
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// action is a command's work, given a client.
type action func(ctx context.Context, c *client.Client, args []string) error

// command returns one that works through the client. Arguments that use names NAME, REF or RUN are completed.
func (a *app) command(use, short, example string, args cobra.PositionalArgs, do action) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: example, Args: args, ValidArgsFunction: a.complete,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.client()
			if err != nil {
				return err
			}
			return do(cmd.Context(), c, args)
		},
	}
}

// client returns the client of the endpoint, or else of the local folder.
func (a *app) client() (*client.Client, error) {
	if a.endpoint != "" && !a.here {
		return a.remote()
	}
	l, err := a.openLocal()
	if err != nil {
		return nil, err
	}
	return l.Client(a.project), nil
}

func (a *app) remote() (*client.Client, error) {
	return client.New(a.endpoint, client.WithProject(a.project), client.WithToken(os.Getenv("EVALGATE_TOKEN")))
}

func (a *app) openLocal() (_ *local.Local, err error) {
	if a.local == nil {
		a.local, err = local.Open(a.localFolder(), local.RunCode(!a.serving))
	}
	return a.local, err
}
