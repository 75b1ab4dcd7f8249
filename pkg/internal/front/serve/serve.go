// Package serve is the loopback server: the API, the console and the AgentCore routes behind one guard.
package serve

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"evalgate/pkg/client"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/front/agentcore"
	"evalgate/pkg/internal/front/web"
)

// Backend is where the data lives: this machine's folder, or a deployed stack.
type Backend struct {
	API     http.Handler
	Clients func(project string) *client.Client
	// Token, unless empty, must come with every request.
	Token string
}

// New returns the server's routes. The console opens on project, and AgentCore clients work in it.
func New(b Backend, project string, objects agentcore.Objects) http.Handler {
	compatible := agentcore.New(agentcore.Config{Client: b.Clients(project), Objects: objects, Now: time.Now})
	routes := http.NewServeMux()
	routes.Handle("/", b.API)
	routes.Handle("/ui/", web.New(b.Clients, project))
	routes.Handle("GET /{$}", http.RedirectHandler("/ui/", http.StatusFound))
	for _, pattern := range []string{"/datasets", "/datasets/", "/tags/"} {
		routes.Handle(pattern, compatible)
	}
	open := http.NewServeMux()
	open.Handle("/", requireToken(b.Token, routes))
	open.Handle(agentcore.DownloadPath, compatible) // such an address carries its own proof
	return refuseForeign(open)
}

// Listen binds a loopback address, and refuses any other.
func Listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "%q is not HOST:PORT; write it as 127.0.0.1:7410", address)
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !isLoopback(host) {
		return nil, fault.New(fault.Invalid, "%s is not a loopback address, and serve acts with your rights; use 127.0.0.1:%s, or deploy the stack to share data", host, port)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fault.New(fault.Unavailable, "%w; pick another port with --addr, or port 0 for any free one", err)
	}
	return listener, nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// grace is how long requests under way may take once the server is told to stop.
const grace = 3 * time.Second

// Run serves until ctx ends, which is no error.
func Run(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		return server.Close()
	}
	return nil
}
