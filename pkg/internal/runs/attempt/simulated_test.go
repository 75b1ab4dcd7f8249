package attempt_test

import (
	"net/http"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
)

const (
	declined = `{"scenario_id":"card","input":"My card was declined","max_turns":3,"scenario_description":"abroad on holiday",` +
		`"actor_profile":{"context":"has a debit card","goal":"pay the hotel","traits":{"mood":"hurried"}},"assertions":["unblocks the card"]}`
	withActor = "actor: {model: actor}"
)

func TestSimulatedConversationEndsForAStoredReason(t *testing.T) {
	for name, c := range map[string]struct {
		actor attempttest.Model
		turns int
		stop  eval.Stop
		code  int
	}{
		"never stops":         {attempttest.Actor("a", "b", "c", "d"), 3, eval.StopMaxTurns, 0},
		"stops after one":     {attempttest.Actor("a"), 2, eval.StopActor, 0},
		"stops with a remark": {attempttest.Script(answer{Text: `{"reasoning":"done","stop":true,"message":"bye"}`}), 1, eval.StopActor, 0},
		"has no message":      {attempttest.Script(answer{Text: `{"reasoning":"hm","message":null}`}), 1, eval.StopNoMessage, 0},
		"talks nonsense":      {attempttest.Script(answer{Text: `{}`}), 1, eval.StopError, 3},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, declined)
			d.AddModel("actor", c.actor)
			transcript := d.eval(c.code, urlAgent, withActor, saysBack).attempts[0].Transcript
			equal(t, "stop", transcript.Stop, c.stop)
			equal(t, "agent calls", len(d.agent.requests()), c.turns)
			equal(t, "opening", d.agent.requests()[0].prompt, "My card was declined")
			equal(t, "last thought kept", transcript.ActorReasoning != "", c.stop == eval.StopActor || c.stop == eval.StopNoMessage)
		})
	}
}

func TestActorNeitherSeesTheAssertionsNorGivesTheVerdict(t *testing.T) {
	d := newDesk(t, declined)
	d.agent.answer = func(w http.ResponseWriter, _ request) { say(w, "\n\n") }
	d.AddModel("actor", attempttest.Script(answer{Text: `{"reasoning":"my goal is fully met","message":"thanks"}`}, answer{Text: `{"reasoning":"success","stop":true}`}))
	d.AddModel("judge", attempttest.Judge(func(string, string) bool { return false }))
	r := d.eval(1, urlAgent, withActor, withJudge, "evaluators: [{type: assertions}, {type: goal_success}]", "prices: {actor: {input: 1000, output: 0}}")

	played := d.Prompts("actor")[1].Text()
	contains(t, played, "has a debit card", "pay the hotel", "hurried", "abroad on holiday", "[empty reply]")
	lacks(t, played, "unblocks")
	judged := d.Prompts("judge")[1].Text()
	contains(t, judged, "pay the hotel", "[empty reply]")
	lacks(t, judged, "fully met")
	equal(t, "stored reply", r.attempts[0].Transcript.Turns[0].Output, "\n\n")
	equal(t, "actor's tokens", r.Spend.Actor, eval.Tokens{Input: 2000, Output: 200})
	equal(t, "cost", r.Spend.Cost, 2)
}

func TestRubricsInputIsWhatTheActorSaidInTheJudgedTurn(t *testing.T) {
	d := newDesk(t, declined)
	d.AddModel("actor", attempttest.Actor("I am in Lisbon"))
	d.AddModel("judge", approving)
	d.eval(0, urlAgent, withActor, withJudge, "evaluators: [{type: rubric, rubric: 'Does it answer <{{input}}>?'}]")
	contains(t, d.Prompts("judge")[0].Text(), "Does it answer <I am in Lisbon>?")
}
