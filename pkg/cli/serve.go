package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/front/agentcore"
	"evalgate/pkg/internal/front/serve"
	"evalgate/pkg/internal/local"
)

// serving is what serve prints once it listens.
type serving struct {
	URL        string `json:"url"`
	Console    string `json:"console"`
	Project    string `json:"project"`
	ForwardsTo string `json:"forwards_to,omitempty"`
	Token      string `json:"token,omitempty"`
}

func (a *app) addServe(tree commandTree) {
	var address string
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve the console, the API and AgentCore's dataset operations on this machine", Args: cobra.NoArgs,
		Long: `Serve the console, the API and AgentCore's dataset operations on a loopback address, until Ctrl-C.

With EVALGATE_ENDPOINT it signs requests with your AWS credentials and forwards them to that stack.
Callers must then show the token that it prints.`,
		Example: "  evalgate serve\n  evalgate serve --addr 127.0.0.1:0 --json",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), address) },
	}
	cmd.Flags().StringVar(&address, "addr", "127.0.0.1:7410", "loopback `address`; port 0 picks a free one")
	tree.root.AddCommand(cmd)
}

func (a *app) serve(ctx context.Context, address string) error {
	if err := dataset.CheckName("project", a.project); err != nil {
		return err
	}
	listener, err := serve.Listen(address)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // Run closes it too
	url := "http://" + listener.Addr().String()
	if strings.Replace(strings.TrimRight(a.endpoint, "/"), "localhost", "127.0.0.1", 1) == url {
		return fault.New(fault.Invalid, "EVALGATE_ENDPOINT is this server's own address; unset it to serve the local folder")
	}
	backend, err := a.backend()
	if err != nil {
		return err
	}
	handler := serve.New(backend, a.project, agentcore.S3(local.AWSConfig()))
	s := serving{URL: url, Console: url + "/ui/", Project: a.project, ForwardsTo: a.endpoint, Token: backend.Token}
	if s.Token != "" {
		s.Console = url + "/?token=" + s.Token
	}
	if err := a.print(s, func(w io.Writer) {
		fmt.Fprintf(w, "Listening on %s\n", s.URL)
		printFields(w, "Console", s.Console, "Project", s.Project, "Forwards to", s.ForwardsTo, "Token", s.Token)
	}); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	defer stop()
	if a.local != nil {
		sweeping.Go(func() {
			serve.Daily(ctx, func(ctx context.Context) error {
				_, err := a.local.Sweeper.Sweep(ctx)
				return err
			})
		})
	}
	return serve.Run(ctx, listener, handler)
}

func (a *app) backend() (serve.Backend, error) {
	if a.endpoint != "" {
		return serve.Forward(a.endpoint, os.Getenv("EVALGATE_TOKEN"), local.AWSConfig())
	}
	l, err := a.openLocal()
	if err != nil {
		return serve.Backend{}, err
	}
	return serve.Backend{API: l.Handler, Clients: l.Client}, nil
}
