package web

import (
	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

// connectionTest is one scenario, tried once. Attempt is nil if the run ended before it.
type connectionTest struct {
	Run     eval.Run
	Attempt *eval.Attempt
}

// Answered reports whether the agent's reply arrived and was understood.
func (t connectionTest) Answered() bool {
	return t.Attempt != nil && t.Attempt.Transcript != nil && t.Attempt.Transcript.Error == "" && len(t.Attempt.Transcript.Turns) > 0
}

// testConnection tries the draft's first item in a run of its own, so that the agent is called from where, and with
// the rights with which, a real run would call it.
func testConnection(v *visit, text string) (*connectionTest, error) {
	if _, err := eval.ParseSuite([]byte(text), "test"); err != nil {
		return nil, err
	}
	first, err := v.client.ItemPage(v.ctx, dataset.Ref{Name: v.Name}, dataset.ItemQuery{Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(first.Items) == 0 {
		return nil, fault.New(fault.Invalid, "the draft has no item to send to the agent; add one on the Items tab")
	}
	document, _ := readYAML(text) // it was parsed above
	document.put(at("gate"), nil)
	document.put(at("stop"), nil)
	document.put(at("name"), textNode("connection-test"))
	request := eval.Request{Version: dataset.Draft, Trials: 1, Filter: eval.Filter{IDs: []string{first.Items[0].ID}}, Trigger: "console"}
	if request.Suite, err = document.text(); err != nil {
		return nil, err
	}
	run, err := v.client.StartRun(v.ctx, v.Name, request, v.once("test"))
	if err == nil {
		run, err = v.client.WaitRun(v.ctx, run.ID, nil)
	}
	if err != nil {
		return nil, err
	}
	test := &connectionTest{Run: run}
	if run.Total() > 0 {
		attempts, _, err := take(v.client.Attempts(v.ctx, run.ID, eval.AttemptQuery{Transcripts: true}), 0, 1)
		if err != nil || len(attempts) == 0 {
			return test, err
		}
		test.Attempt = &attempts[0]
	}
	return test, nil
}
