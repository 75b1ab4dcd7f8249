package eval

import (
	"cmp"
	"net"
	"strconv"
	"strings"
)

// ListenAddress returns Listen as HOST:PORT. The host is loopback unless another is written.
func (t Traces) ListenAddress() string {
	host, port, err := net.SplitHostPort(t.Listen)
	if err != nil {
		host, port = "", t.Listen
	}
	if strings.EqualFold(host, "localhost") {
		host = ""
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
}

func (v *validator) traces(t Traces) {
	v.require(t.Quiet >= 0, "agent.traces.quiet", "is negative; write how long a trace must stop growing")
	if t.Listen == "" {
		return
	}
	_, port, _ := net.SplitHostPort(t.ListenAddress()) // without one, the port is empty
	number, err := strconv.ParseUint(port, 10, 16)
	v.require(err == nil && number > 0, "agent.traces.listen", "is %.80q; write HOST:PORT, such as 127.0.0.1:4318", t.Listen)
	v.require(t.LogGroups == nil, "agent.traces", "has listen and log_groups; keep one")
}
