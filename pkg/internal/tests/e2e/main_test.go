//go:build e2e

package e2e_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"
	"golang.org/x/sync/errgroup"

	"evalgate/pkg/deployment"
	"evalgate/pkg/internal/access/iamtest"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/tests/testenv"
)

// What the stack's settings name.
const (
	account         = "123456789012"
	judgeModel      = "us.vendor.judge"
	actorModel      = "vendor.actor"
	runtimeARN      = "arn:aws:bedrock-agentcore:us-east-1:123456789012:runtime/shop-a1b2c3d4e5"
	partnerARN      = "arn:aws:lambda:us-east-1:210987654321:function:partner"
	partnerRole     = "arn:aws:iam::210987654321:role/partner"
	secretARN       = "arn:aws:secretsmanager:us-east-1:123456789012:secret:agent-AbCdEf"
	spanGroup       = "aws/spans"
	webGroup        = "/shop/web"
	partnerGroup    = "/partner/spans"
	clientSecretARN = "arn:aws:secretsmanager:us-east-1:123456789012:secret:console-AbCdEf"
	privacyRole     = "privacy"
)

// stack is deployed once. Tests keep apart by their datasets' names.
var stack = &emulated{}

type emulated struct {
	described
	// dir is scratch space, and tools is where `make e2e` installs.
	dir, tools string
	log        *os.File
	// router is the AWS endpoint, front the API, and agents the address of every target that has a URL.
	router, front, agents *httptest.Server
	moto                  string
	// console is the gateway of the web pages, and provider where people sign in.
	console  *httptest.Server
	provider *mockoidc.MockOIDC

	mutex    sync.Mutex
	handlers map[string]http.Handler
	watches  []*watch
	// identities are by access key id.
	identities map[string]identity
	refused    []string
	// decisions are all that our own IAM evaluator made, and peaks the most memory that each program had, in MB.
	decisions map[string]decision
	peaks     map[string]int
	stops     []func()
	// storage serialises calls to moto's DynamoDB and S3, which check a condition and write without a lock.
	storage sync.Mutex
}

// described is the output of tools/describe.py.
type described struct {
	// Outputs are by name, and Resources has physical ids by logical id.
	Outputs, Resources map[string]string
	Functions          []*function
	Machine            struct {
		ARN, Definition string
		Policy          iamtest.Policy
	}
}

func TestMain(m *testing.M) {
	code, err := 1, stack.boot()
	if err == nil {
		code = m.Run()
	} else {
		fmt.Println("could not deploy:", err)
	}
	for _, stop := range stack.stops {
		stop()
	}
	for _, call := range stack.refused {
		fmt.Println("FAIL: not allowed by the template:", call)
		code = 1
	}
	if err == nil {
		for _, problem := range stack.reviewDecisions() {
			fmt.Println("FAIL: IAM:", problem)
			code = 1
		}
		fmt.Printf("iam-simulate reviewed %d distinct calls. Peak memory in MB: %v\n", len(stack.decisions), stack.peaks)
	}
	if code == 0 {
		_ = os.RemoveAll(stack.dir)
	} else {
		fmt.Println("the functions' and moto's logs are in", stack.dir)
	}
	os.Exit(code)
}

// settings is the stack's context.
func (s *emulated) settings() map[string]any {
	settings := map[string]any{
		"functions": filepath.Join(s.dir, "assets"),
		"rules":     []deployment.Rule{{Tag: "classification=pii", Roles: []string{"arn:aws:iam::" + account + ":role/teams/" + privacyRole}, Groups: []string{"privacy"}}},
		"console":   s.consoleSettings(),
		"projects": map[string]deployment.Project{"granted": s.grantedProject(), "default": {
			Models: []string{judgeModel, actorModel},
			Targets: map[string]deployment.Target{
				"web":     {URL: s.agents.URL + "/web", LogGroups: []string{webGroup}},
				"slow":    {URL: s.agents.URL + "/slow"},
				"guarded": {URL: s.agents.URL + "/guarded", Secret: secretARN},
				"runtime": {Runtime: runtimeARN, LogGroups: []string{spanGroup}},
				"partner": {Lambda: partnerARN, Role: partnerRole, LogGroups: []string{partnerGroup}},
			},
		}},
	}
	addAutomationSettings(settings)
	return settings
}

func (s *emulated) boot() (err error) {
	s.tools = cmp.Or(os.Getenv("EVALGATE_TOOLS"), filepath.Join(os.Getenv("HOME"), ".cache", "evalgate", "tools"))
	if _, err := os.Stat(s.python()); err != nil {
		return fmt.Errorf("run `make e2e-tools` first: %w", err)
	}
	if s.dir, err = os.MkdirTemp("", "evalgate-e2e-"); err != nil {
		return err
	}
	if s.log, err = os.Create(filepath.Join(s.dir, "functions.log")); err != nil {
		return err
	}
	s.handlers, s.identities = map[string]http.Handler{}, map[string]identity{}
	s.decisions, s.peaks = map[string]decision{}, map[string]int{}
	s.router, s.front = httptest.NewServer(http.HandlerFunc(s.route)), httptest.NewServer(http.HandlerFunc(s.serveFront))
	s.agents = httptest.NewServer(http.HandlerFunc(s.serveAgent))
	if err := s.startConsole(); err != nil {
		return err
	}
	var steps errgroup.Group
	steps.Go(func() error {
		_, err := s.run(testenv.Root(), "go", "build", "-o", s.binary("")+"/", "./functions/...", "./infra/example", "./infra/smoke", "./cmd/evalgate")
		return err
	})
	steps.Go(s.deploy)
	return steps.Wait()
}

func (s *emulated) deploy() error {
	programs, err := filepath.Glob(filepath.Join(testenv.Root(), "functions", "*"))
	if err != nil {
		return err
	}
	// moto never runs a function's code, so it gets a stand-in.
	for _, program := range append(programs, "example") {
		folder := filepath.Join(s.dir, "assets", filepath.Base(program))
		if err := cmp.Or(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "bootstrap"), []byte(program), 0o700)); err != nil {
			return err
		}
	}
	log, err := os.Create(filepath.Join(s.dir, "moto.log"))
	if err != nil {
		return err
	}
	s.moto = freeAddress()
	// The interpreter sends its own calls to MOTO_PORT.
	env := append(s.environment(), "MOTO_PORT="+port(s.router.Listener.Addr().String()))
	if _, err := s.start(s.moto, log, env, s.python(), "tools/moto_server.py", "-H", "127.0.0.1", "-p", port(s.moto)); err != nil {
		return err
	}
	cdk := s.nodeTool("cdk")
	if _, err := s.run(s.dir, cdk, "--no-notices", "bootstrap", "aws://"+account+"/us-east-1"); err != nil {
		return err
	}
	// moto has no change sets, and no default for a parameter that is read from SSM.
	if _, err := s.run(testenv.Root(), cdk, "--no-notices", "deploy", "--method=direct", "--require-approval=never", "--output="+filepath.Join(s.dir, "cdk.out"),
		"--context=stack=Evalgate", "--context=example=true", "--context=smoke=true", "--context=runtime="+runtimeARN, "--context=model="+judgeModel,
		"--context=evalgate="+string(jsonval.Encode(s.settings())), "--parameters=BootstrapVersion=/cdk-bootstrap/hnb659fds/version"); err != nil {
		return err
	}
	text, err := s.run("", s.python(), "tools/describe.py", "Evalgate")
	if err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return json.Unmarshal(text, &s.described)
}

func (s *emulated) python() string            { return filepath.Join(s.tools, "python", "bin", "python") }
func (s *emulated) binary(name string) string { return filepath.Join(s.dir, "bin", name) }
func (s *emulated) nodeTool(name string) string {
	return filepath.Join(s.tools, "node", "node_modules", ".bin", name)
}

// environment points every tool at the router. The CDK CLI needs a name there, not an address.
func (s *emulated) environment() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "AWS_") || strings.HasPrefix(pair, "EVALGATE_")
	})
	// boto3 would look for a profile whose name is empty.
	sealed := slices.DeleteFunc(testenv.AWS("http://localhost:"+port(s.router.Listener.Addr().String())), func(pair string) bool { return strings.HasSuffix(pair, "=") })
	return append(slices.Concat(inherited, sealed),
		"AWS_DEFAULT_REGION=us-east-1", "CDK_S3_FORCE_PATH_STYLE=true", "CDK_DISABLE_CLI_TELEMETRY=true", "CDK_DISABLE_VERSION_CHECK=1",
		"PATH="+filepath.Dir(s.python())+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// run runs a tool to its end, and returns its stdout.
func (s *emulated) run(dir string, command ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, s.environment(), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", filepath.Base(command[0]), err, stdout, &stderr)
	}
	return stdout, err
}

// start runs a server until it listens on address. A shell ends it when its input closes, so it cannot outlive the tests.
func (s *emulated) start(address string, log io.Writer, env []string, command ...string) (stop func(), err error) {
	cmd := exec.Command("sh", append([]string{"-c", `"$@" & cat >/dev/null; kill $!; wait`, "sh"}, command...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, log, log
	tether, err := cmd.StdinPipe()
	if err = cmp.Or(err, cmd.Start()); err != nil {
		return nil, err
	}
	stop = sync.OnceFunc(func() { _ = tether.Close() })
	s.mutex.Lock()
	s.stops = append(s.stops, stop)
	s.mutex.Unlock()
	for began := time.Now(); time.Since(began) < 4*time.Minute; time.Sleep(20 * time.Millisecond) {
		if connection, err := net.Dial("tcp", address); err == nil {
			return stop, connection.Close()
		}
	}
	return nil, fmt.Errorf("%s did not listen on %s", command[0], address)
}

func freeAddress() string {
	server := httptest.NewUnstartedServer(nil)
	defer server.Close()
	return server.Listener.Addr().String()
}

func port(address string) string { return address[strings.LastIndex(address, ":")+1:] }
