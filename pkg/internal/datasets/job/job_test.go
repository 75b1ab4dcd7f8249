package job_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	lt "evalgate/pkg/internal/local/localtest"
)

var target = catalog.Target{Project: "default", Name: "d"}

// open returns a folder whose jobs run only when the test says so. Jobs of the kind "test" call handle.
func open(t *testing.T, handle func(context.Context, *job.Task, string) (string, error)) (*lt.Home, context.Context) {
	h := lt.Open(t, func(c *app.Config) { c.StartJob = func(context.Context, job.Ref) error { return nil } })
	job.Handle(h.Jobs, "test", handle)
	return h, access.With(t.Context(), "submitter")
}

// deliver runs a job as a worker does, with no caller of its own.
func deliver(t *testing.T, h *lt.Home, j dataset.Job) {
	t.Helper()
	if err := h.Jobs.Run(t.Context(), job.Ref{Project: target.Project, Dataset: target.Name, ID: j.ID}); err != nil {
		t.Fatal(err)
	}
}

func TestAJobRunsOnceAsItsSubmitterWhoAloneSeesIt(t *testing.T) {
	calls := 0
	h, ctx := open(t, func(ctx context.Context, _ *job.Task, in string) (string, error) {
		calls++
		return in + " " + string(access.From(ctx)), nil
	})
	j := lt.Must(job.Submit(ctx, h.Jobs, target, "test", "hello"))(t)
	deliver(t, h, j)
	deliver(t, h, j)
	if got := lt.Must(h.Jobs.Get(ctx, target, j.ID))(t); calls != 1 || got.Status != dataset.JobDone || string(got.Result) != `"hello submitter"` {
		t.Errorf("%d calls, and %+v", calls, got)
	}
	if _, err := h.Jobs.Get(access.With(ctx, "another"), target, j.ID); fault.CodeOf(err) != fault.NotFound {
		t.Errorf("another caller got %v", err)
	}
}

func TestAKeyNamesOneJobOfOneCaller(t *testing.T) {
	h, ctx := open(t, nil)
	keyed := target
	keyed.Key = "build-1"
	first := lt.Must(job.Submit(ctx, h.Jobs, keyed, "test", "a"))(t)
	if again := lt.Must(job.Submit(ctx, h.Jobs, keyed, "test", "a"))(t); again.ID != first.ID {
		t.Errorf("a repeat made the job %s beside %s", again.ID, first.ID)
	}
	if _, err := job.Submit(ctx, h.Jobs, keyed, "test", "b"); !errors.Is(err, catalog.ErrKeyReused) {
		t.Errorf("the key with another input: %v", err)
	}
	if other := lt.Must(job.Submit(access.With(ctx, "another"), h.Jobs, keyed, "test", "a"))(t); other.ID == first.ID {
		t.Error("two callers share a job")
	}
}

func TestAFailureIsRecordedWithoutItsInternals(t *testing.T) {
	h, ctx := open(t, func(_ context.Context, _ *job.Task, in string) (string, error) {
		switch in {
		case "refuse":
			return "", fault.New(fault.Invalid, "row 3 is bad")
		case "panic":
			panic("private")
		}
		return "", errors.New("private")
	})
	for in, want := range map[string]fault.Code{"refuse": fault.Invalid, "panic": fault.Internal, "break": fault.Internal} {
		j := lt.Must(job.Submit(ctx, h.Jobs, target, "test", in))(t)
		deliver(t, h, j)
		got := lt.Must(h.Jobs.Get(ctx, target, j.ID))(t)
		if got.Status != dataset.JobFailed || got.Error.Code != want || strings.Contains(got.Error.Message, "private") {
			t.Errorf("%s: %s, %+v", in, got.Status, got.Error)
		}
	}
}

func TestAJobThatNobodyTookEndsAndDoesNotRunLate(t *testing.T) {
	h, ctx := open(t, func(context.Context, *job.Task, string) (string, error) {
		t.Error("a job ran after it was reported as failed")
		return "", nil
	})
	j := lt.Must(job.Submit(ctx, h.Jobs, target, "test", ""))(t)
	if got := lt.Must(h.Jobs.Get(ctx, target, j.ID))(t); got.Status != dataset.JobRunning {
		t.Fatalf("at first it is %s", got.Status)
	}
	h.Advance(16 * time.Minute)
	if got := lt.Must(h.Jobs.Get(ctx, target, j.ID))(t); got.Status != dataset.JobFailed || got.Error.Code != fault.Unavailable {
		t.Errorf("later it is %+v", got)
	}
	deliver(t, h, j)
}

func TestAFileBelongsToOneDataset(t *testing.T) {
	h, ctx := open(t, nil)
	link := lt.Must(h.Jobs.UploadLink(ctx, target, 5))(t)
	if err := h.Jobs.Put(ctx, target, link.File, strings.NewReader("hello")); err != nil {
		t.Fatal(err)
	}
	content, release, err := h.Jobs.Open(ctx, target, link.File)
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if got := string(lt.Must(io.ReadAll(content))(t)); got != "hello" {
		t.Errorf("read %q", got)
	}
	for _, file := range []string{link.File, "../../d/files/" + link.File} {
		if _, _, err := h.Jobs.Open(ctx, catalog.Target{Project: "default", Name: "other"}, file); fault.CodeOf(err) != fault.NotFound {
			t.Errorf("another dataset opened %s: %v", file, err)
		}
	}
	if _, err := h.Jobs.UploadLink(ctx, target, dataset.MaxFileBytes+1); fault.CodeOf(err) != fault.Invalid {
		t.Errorf("a file past the limit: %v", err)
	}
}
