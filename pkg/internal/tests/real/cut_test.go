package real

import (
	"encoding/json"
	"math"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/agent"
)

// A proxy or a dying server can end a response early and still end it well, so that only the protocol can tell.
func TestARealReplyThatIsCutShortIsAnErrorOrLacksNothing(t *testing.T) {
	const input = "Could I get a refund for order 7, in principle?"
	eachRecording(t, func(t *testing.T, route shopRoute, recorded recording) {
		var body atomic.Value
		var keep atomic.Int64
		keep.Store(math.MaxInt32)
		player := newReplayer(t, recorded)
		player.alter = func(call recordedCall) recordedCall {
			if text := strings.Join(call.Body, ""); strings.Contains(call.Request, input) {
				body.Store(text)
				call.Body = []string{text[:min(int(keep.Load()), len(text))]}
			}
			return call
		}
		server := httptest.NewServer(player)
		defer server.Close()
		send := firstTurnOf(t, route.suite(server.URL), input)

		whole, err := send()
		if err != nil || whole.Text != "Order 7 is refunded." {
			t.Fatalf("the whole reply reads %q, %v", whole.Text, err)
		}
		for _, cut := range cutsOf(body.Load().(string)) {
			keep.Store(int64(cut))
			reply, err := send()
			if err == nil && (reply.Text != whole.Text || !reflect.DeepEqual(reply.Tools, whole.Tools)) {
				t.Errorf("cut after %d bytes, it reads %q with the calls %v", cut, reply.Text, reply.Tools)
			}
		}
	})
}

// cutsOf returns the start and the middle of each event.
func cutsOf(body string) (cuts []int) {
	start := 0
	for event := range strings.SplitAfterSeq(strings.TrimSpace(body), "\n\n") {
		cuts = append(cuts, start, start+len(event)/2)
		start += len(event)
	}
	return cuts
}

func firstTurnOf(t *testing.T, suiteText, input string) func() (agent.Reply, error) {
	suite, err := eval.ParseSuite([]byte(suiteText), "suite")
	if err != nil {
		t.Fatal(err)
	}
	shop, err := agent.New(t.Context(), suite.Agent, agent.Options{})
	if err != nil {
		t.Fatal(err)
	}
	id := strings.Repeat("a", 26)
	call := &agent.Call{SessionID: "evalgate-" + id, UserID: "user-" + id, Input: json.RawMessage(`"` + input + `"`)}
	return func() (agent.Reply, error) { return shop.Send(t.Context(), call) }
}
