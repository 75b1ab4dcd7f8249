// Package process runs a user's Python and JavaScript functions in interpreters that stay alive between calls.
//
// An interpreter runs a shim, which reads a port and a token from its stdin, connects there on loopback, and sends the
// token. Each request and each answer is then one line of JSON. Nothing that a function prints can get onto that connection.
package process

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"evalgate/pkg/internal/kit/jsonval"
)

// MaxResultBytes is the limit on what a function returns.
const MaxResultBytes = 3 << 20

// grace is how long a process is given to say where it is stuck, or to end by itself.
const grace = 2 * time.Second

type request struct {
	// Do is load, call, where (the function that is running is) or quit.
	Do       string          `json:"do"`
	File     string          `json:"file,omitempty"`
	Name     string          `json:"name,omitempty"`
	Argument json.RawMessage `json:"argument,omitempty"`
}

type answer struct {
	Result    json.RawMessage `json:"result"`
	Error     string          `json:"error"`
	Traceback string          `json:"traceback"`
	// Missing means that the file has no function of that name.
	Missing bool `json:"missing"`
}

var errMissing = errors.New("is not a function that its file defines or exports")

// Interrupted is the error of a call whose context ended first. It wraps the context's error.
type Interrupted struct {
	// Where has the function's traceback and the last of what it printed, as far as there are any. It starts a new line.
	Where string
	cause error
}

func (e *Interrupted) Error() string { return e.cause.Error() + e.Where }
func (e *Interrupted) Unwrap() error { return e.cause }

// process is one interpreter. It takes one request at a time.
type process struct {
	connection net.Conn
	answers    *bufio.Scanner
	printed    *tail
	kill       func()
	// ended is closed once the interpreter has ended, as status says, and its output has been read.
	ended  chan struct{}
	status string
}

// start runs a shim, and returns once it has connected. printed, unless nil, gets a copy of its output.
func start(ctx context.Context, cmd *exec.Cmd, printed io.Writer) (*process, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	closeListener := func() { _ = listener.Close() } // it may be closed already
	defer closeListener()
	defer context.AfterFunc(ctx, closeListener)()

	token := rand.Text()
	p := &process{printed: &tail{copy: printed}, ended: make(chan struct{})}
	cmd.Stdin = strings.NewReader(fmt.Sprintln(listener.Addr().(*net.TCPAddr).Port, token))
	if err := p.run(cmd, closeListener); err != nil {
		return nil, err
	}
	for p.connection == nil {
		connection, err := listener.Accept()
		if err != nil {
			return nil, p.failure(ctx)
		}
		p.greet(connection, token)
	}
	return p, nil
}

// run starts the interpreter. Whenever it ends, so does everything that it started.
func (p *process) run(cmd *exec.Cmd, onEnd func()) error {
	output, pipe, err := os.Pipe()
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = pipe, pipe
	kill, err := startGroup(cmd)
	_ = pipe.Close() // the interpreter has its own
	if err != nil {
		return errors.Join(err, output.Close())
	}
	p.kill = sync.OnceFunc(kill)
	read := make(chan struct{})
	go func() {
		defer close(read)
		_, _ = io.Copy(p.printed, output) // it ends when the pipe does
		_ = output.Close()
	}()
	go func() {
		_ = cmd.Wait() // the state says the same
		p.status = cmd.ProcessState.String()
		p.kill()
		select {
		case <-read:
		case <-time.After(grace): // something that left the group still has the pipe
		}
		close(p.ended)
		onEnd()
	}()
	return nil
}

// greet keeps a connection if it is the shim's, and not that of another program on this machine.
func (p *process) greet(connection net.Conn, token string) {
	lines := bufio.NewScanner(connection)
	lines.Buffer(nil, MaxResultBytes)
	greeted := connection.SetDeadline(time.Now().Add(10*grace)) == nil && lines.Scan() && lines.Text() == token
	if !greeted || connection.SetDeadline(time.Time{}) != nil {
		_ = connection.Close() // nothing was written to it
		return
	}
	p.connection, p.answers = connection, lines
}

// ask returns the result of a request. After any error but the function's own, the process has ended.
func (p *process) ask(ctx context.Context, r request) (json.RawMessage, error) {
	p.printed.reset()
	answered := make(chan bool, 1)
	go func() { answered <- p.send(r) == nil && p.answers.Scan() }()
	select {
	case ok := <-answered:
		if !ok {
			return nil, p.failure(ctx)
		}
	case <-ctx.Done():
		return nil, p.interrupt(ctx, answered)
	}
	var a answer
	switch err := json.Unmarshal(p.answers.Bytes(), &a); {
	case err != nil:
		return nil, fmt.Errorf("returned something that is not JSON: %w", err)
	case a.Missing:
		return nil, errMissing
	case a.Result == nil:
		return nil, fmt.Errorf("raised %.1000s%s", a.Error, onNewLine("", a.Traceback))
	}
	return a.Result, nil
}

func (p *process) send(r request) error {
	_, err := p.connection.Write(append(jsonval.Encode(r), '\n'))
	return err
}

// interrupt ends a process that is still at a request, after asking where it is if that is for want of time.
func (p *process) interrupt(ctx context.Context, answered <-chan bool) error {
	var a answer
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && p.connection.SetDeadline(time.Now().Add(grace)) == nil {
		if p.send(request{Do: "where"}) == nil && <-answered {
			_ = json.Unmarshal(p.answers.Bytes(), &a) // the timeout is the news, with or without a traceback
		}
	}
	p.stop()
	return &Interrupted{onNewLine("", a.Traceback) + p.lastPrinted(), ctx.Err()}
}

// failure ends a process whose connection has failed, and says why it did.
func (p *process) failure(ctx context.Context) error {
	if p.answers != nil && errors.Is(p.answers.Err(), bufio.ErrTooLong) {
		p.stop()
		return fmt.Errorf("returned more than the limit of %d MB", MaxResultBytes>>20)
	}
	select {
	case <-p.ended:
	case <-time.After(grace):
	}
	if p.stop(); ctx.Err() != nil {
		return &Interrupted{p.lastPrinted(), ctx.Err()}
	}
	return fmt.Errorf("crashed (%s)%s", p.status, p.lastPrinted())
}

func (p *process) lastPrinted() string { return onNewLine("It printed:\n", p.printed.String()) }

// onNewLine returns the end of a text, under a heading, for adding to a message.
func onNewLine(heading, text string) string {
	if text = strings.TrimRight(text, "\r\n"); text == "" {
		return ""
	}
	return "\n" + heading + strings.ToValidUTF8(text[max(0, len(text)-maxShownBytes):], "")
}

func (p *process) alive() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *process) stop() {
	p.kill()
	<-p.ended
	if p.connection != nil {
		_ = p.connection.Close() // the other end has gone
	}
}

// quit lets an idle process run its exit handlers before it is stopped.
func (p *process) quit() {
	if p.send(request{Do: "quit"}) == nil {
		select {
		case <-p.ended:
		case <-time.After(grace):
		}
	}
	p.stop()
}
