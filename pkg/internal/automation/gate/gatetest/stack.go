package gatetest

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/app"
	"evalgate/pkg/internal/automation/notify"
	"evalgate/pkg/internal/automation/notify/eventbridge"
	"evalgate/pkg/internal/automation/notify/sns"
	"evalgate/pkg/internal/automation/schedule/scheduler"
	"evalgate/pkg/internal/local"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

// The roles of a Stack. Its one rule keeps datasets tagged classification=pii for Privacy.
const (
	Developer = "arn:aws:iam::123456789012:role/developer"
	Privacy   = "arn:aws:iam::123456789012:role/privacy"
)

// Scheduler is a Stack's settings for schedules.
var Scheduler = deployment.Scheduler{Group: "group", Role: "role-arn", DeadLetters: "queue-arn", Functions: "function:"}

// Stack is the services over a scratch folder, with the real AWS adapters pointed at stand-ins.
// It has the dataset support, and there the saved suite release, which wants its Agent to say "ok".
type Stack struct {
	*app.Services
	*clitest.CLI
	AWS       *AWS
	AWSConfig aws.Config
	Agent     *Agent
	Metrics   Log

	caller atomic.Value
	ahead  atomic.Int64
}

// Log is a buffer that can be read while it is written.
type Log struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.buffer.Write(p)
}

func (l *Log) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.buffer.String()
}

// NewStack starts one that lasts as long as the test. Commands are run as Developer.
func NewStack(t testing.TB) *Stack {
	t.Helper()
	s := &Stack{CLI: clitest.New(t), AWS: NewAWS(), Agent: NewAgent(t, "ok")}
	services := httptest.NewServer(s.AWS)
	t.Cleanup(services.Close)
	testenv.SealAWS(t, services.URL)
	cfg, err := config.LoadDefaultConfig(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	l, err := local.Open(s.Home, func(c *app.Config) {
		c.Now = func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) }
		c.Rules = access.Rules{{Key: "classification", Value: "pii", Roles: []access.Caller{Privacy}}}
		c.Projects, c.Clock = map[string]deployment.Project{"default": {}}, scheduler.New(cfg, Scheduler)
		c.Notify = &notify.Config{
			Deployment: "Test", Metrics: &s.Metrics,
			Bus: eventbridge.New(cfg, "arn:aws:events:"+otherRegion+":123456789012:event-bus/quality"), Topic: sns.New(cfg, "arn:aws:sns:"+otherRegion+":123456789012:results"),
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.Handler.ServeHTTP(w, r.WithContext(access.With(r.Context(), s.caller.Load().(access.Caller))))
	}))
	t.Cleanup(func() {
		api.Close()
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	s.Services, s.AWSConfig, s.Endpoint = l.Services, cfg, api.URL
	s.Become(Developer)
	s.Publish("support", Scenarios("s", 6)...)
	s.Save("release")
	return s
}

// Become sets who runs the commands that follow.
func (s *Stack) Become(role access.Caller) { s.caller.Store(role) }

// Skip moves the services' clock on.
func (s *Stack) Skip(d time.Duration) { s.ahead.Add(int64(d)) }

// Scenarios returns n items, whose ids are prefix and a number.
func Scenarios(prefix string, n int) (items []string) {
	for i := range n {
		items = append(items, fmt.Sprintf(`{"scenario_id":"%s%d","turns":[{"input":"a private question"}]}`, prefix, i))
	}
	return items
}

// Suite returns the text of a suite of support. Each of more is a further line.
func (s *Stack) Suite(more ...string) string {
	return fmt.Sprintf("dataset: support\nagent: {url: %q}\nevaluators: [{type: contains, value: ok}]\n%s\n", s.Agent.URL, strings.Join(more, "\n"))
}

// Save saves Suite(more...) under a name.
func (s *Stack) Save(name string, more ...string) {
	s.T.Helper()
	s.Must("suite", "put", s.File(name+".yaml", s.Suite(more...)), "--name", name)
}

// Runs returns those of support, newest first.
func (s *Stack) Runs() []eval.Run {
	s.T.Helper()
	return clitest.JSON[[]eval.Run](s.CLI, 0, "run", "list", "--dataset=support")
}

// Eventually waits for what a run does after its verdict can be read.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("waited a minute for", what)
		}
	}
}

// Sample returns a file of the events folder.
func Sample(t testing.TB, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "events", name))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// Classify puts support under the tag rule, and has the commands that follow run as Privacy.
func (s *Stack) Classify() {
	s.T.Helper()
	s.Become(Privacy)
	s.Must("dataset", "tag", "support", "classification=pii")
}
