// Package local wires the services for one machine: SQLite and a folder, with jobs and runs in this process.
package local

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"os/user"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"evalgate/pkg/client"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/front/api"
	"evalgate/pkg/internal/kit/disk"
	"evalgate/pkg/internal/kit/inprocess"
	"evalgate/pkg/internal/runs/runner"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/store/sqlite"
)

// Local is an open data folder and the services over it.
type Local struct {
	*app.Services
	// Handler is the API. A request whose context has no caller is made by this machine's user.
	Handler http.Handler

	db *sqlite.DB
	// life ends the background work.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	// driving has the ids of the jobs and runs under way, and stalled the errors of those that could not finish.
	driving, stalled sync.Map
}

// Open opens the data folder dir. Each of adjust may change the configuration.
func Open(dir string, adjust ...func(*app.Config)) (*Local, error) {
	db, err := sqlite.Open(dir)
	if errors.Is(err, disk.ErrFull) {
		return nil, disk.FullSo(dir, "the data folder could not be opened and nothing was written")
	} else if err != nil {
		return nil, fault.New(fault.Unavailable, "%w; check EVALGATE_HOME", err)
	}
	l := &Local{db: db}
	l.life, l.end = context.WithCancel(context.Background())
	c := app.Config{
		Store: db.Store(), AWS: AWSConfig(), ARNPrefix: "arn:evalgate:local:::", Pace: runner.LocalPace,
		Driver: driver{l}, StartJob: l.startJob,
	}
	for _, f := range adjust {
		f(&c)
	}
	l.Services = app.New(c)
	l.Runner.Stalled = func(ref runner.Ref) error {
		cause, _ := l.stalled.Load(ref.Run)
		err, _ := cause.(error)
		return err
	}
	routes, me := api.New(l.Services), User()
	l.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		routes.ServeHTTP(w, r.WithContext(access.With(r.Context(), cmp.Or(access.From(r.Context()), me))))
	})
	return l, nil
}

// AWSConfig returns a function that loads the usual AWS configuration the first time it is called.
func AWSConfig() func(context.Context) (aws.Config, error) {
	load := sync.OnceValues(func() (aws.Config, error) { return config.LoadDefaultConfig(context.Background()) })
	return func(context.Context) (aws.Config, error) { return load() }
}

// User is who writes in local mode: $EVALGATE_AUTHOR, or else the login name.
func User() access.Caller {
	name := os.Getenv("EVALGATE_AUTHOR")
	if me, err := user.Current(); name == "" && err == nil {
		name = me.Username
	}
	return access.Caller(cmp.Or(name, "local"))
}

// Client returns a client of the API that stays in this process.
func (l *Local) Client(project string) *client.Client {
	// The address is a constant, so it cannot be refused.
	c, _ := client.New("http://localhost", client.WithProject(project), client.WithHTTPClient(&http.Client{Transport: inprocess.Transport{Handler: l.Handler}}))
	return c
}

// Close interrupts the jobs and runs under way, waits for them to store what they have, and closes the folder.
func (l *Local) Close() error {
	l.end()
	l.background.Wait()
	return l.db.Close()
}

func (l *Local) startJob(_ context.Context, ref job.Ref) error {
	l.inBackground("job", ref.ID, func(ctx context.Context) error {
		// Lambda repeats a failed invocation too.
		return store.Retry(ctx, func() error { return l.Jobs.Run(ctx, ref) })
	})
	return nil
}

func (l *Local) inBackground(kind, id string, work func(context.Context) error) {
	if _, already := l.driving.LoadOrStore(id, true); already {
		return
	}
	l.stalled.Delete(id)
	l.background.Go(func() {
		defer l.driving.Delete(id)
		if err := work(l.life); err != nil && l.life.Err() == nil {
			l.stalled.Store(id, err)
			slog.Error("could not finish", kind, id, "error", err)
		}
	})
}

type driver struct{ *Local }

func (d driver) Start(_ context.Context, ref runner.Ref) error {
	d.inBackground("run", ref.Run, func(ctx context.Context) error { return d.Runner.Drive(ctx, ref) })
	return nil
}

// Gone is never so: any process can resume a local run.
func (driver) Gone(context.Context, runner.Ref) (string, bool, error) { return "", false, nil }
