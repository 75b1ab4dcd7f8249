package synthesize_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

// withServer starts a server that writes fresh items, except where trouble gives a call, counted from 1, another answer.
func withServer(t *testing.T, trouble func(call int32) *attempttest.Answer) (*clitest.CLI, *attempttest.Chat) {
	c := clitest.New(t)
	testenv.SealAWS(t, testenv.Nowhere)
	t.Setenv("KEY", "sk-writer")
	c.Must("dataset", "create", "d")
	var calls atomic.Int32
	chat := &attempttest.Chat{Key: "sk-writer", Model: func(p attempttest.Prompt) attempttest.Answer {
		var a assignment
		if json.Unmarshal([]byte(*p.Messages[0].Content[0].Text), &a) != nil {
			return attempttest.Answer{Text: "ready"}
		}
		if answer := trouble(calls.Add(1)); answer != nil {
			return *answer
		}
		return attempttest.Answer{Text: `<think>Hm.</think>{"items":[` + strings.Join(fresh(a), ",") + `]}`}
	}}
	return c, chat.Start(t)
}

func TestAnOpenAICompatibleWriterIsWaitedForWhileItLoads(t *testing.T) {
	c, chat := withServer(t, func(call int32) *attempttest.Answer {
		if call > 6 {
			return nil
		}
		return &attempttest.Answer{Status: http.StatusServiceUnavailable}
	})
	if s := synthesize(c, 0, "--count 3 --model-secret env:KEY --model-url "+chat.URL); s.Count != 3 || s.OutputTokens != 100 {
		t.Errorf("staging: %+v", s)
	}
	c.Exits(2, strings.Fields("dataset synthesize d --model m --describe shop --model-secret sk-writer --model-url "+chat.URL), "never the value")
}

func TestASpentQuotaEndsTheWritingAtOnce(t *testing.T) {
	c, chat := withServer(t, func(call int32) *attempttest.Answer {
		if call == 1 {
			return nil
		}
		return &attempttest.DailyQuotaSpent
	})
	s := synthesize(c, 1, "--count 1000 --model-secret env:KEY --model-url "+chat.URL)
	const probe, first, underWay = 1, 1, 8
	if calls := len(chat.Bodies()); s.Count != 10 || !strings.Contains(s.Notes[0], "daily quota") || calls > probe+first+underWay {
		t.Errorf("after %d calls: %+v", calls, s)
	}
}
