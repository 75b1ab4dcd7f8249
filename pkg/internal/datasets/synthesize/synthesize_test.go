package synthesize_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

type assignment struct {
	Description string
	Columns     []dataset.Column
	Examples    []json.RawMessage
	Part, Count int
}

// withWriter adds the model m, which answers each call with the items that write gives.
func withWriter(t *testing.T, write func(assignment) []string) *clitest.CLI {
	c, aws := clitest.New(t), attempttest.Start(t)
	testenv.SealAWS(t, aws.URL)
	aws.AddModel("m", func(p attempttest.Prompt) attempttest.Answer {
		var a assignment
		if json.Unmarshal([]byte(*p.Messages[0].Content[0].Text), &a) != nil {
			return attempttest.Answer{Text: "ready"}
		}
		items := write(a)
		if items == nil {
			return attempttest.Answer{Status: http.StatusBadRequest}
		}
		return attempttest.Answer{Text: `{"items":[` + strings.Join(items, ",") + `]}`}
	})
	return c
}

func scenario(input string) string {
	return fmt.Sprintf(`{"scenario_id":"seed","turns":[{"input":%q}],"metadata":{"origin":"a person"}}`, input)
}

func fresh(a assignment) (items []string) {
	for i := range a.Count {
		items = append(items, scenario(fmt.Sprint("Question ", a.Part, "-", i)))
	}
	return items
}

func synthesize(c *clitest.CLI, code int, flags string) dataset.Staging {
	c.T.Helper()
	return clitest.JSON[dataset.Staging](c, code, strings.Fields("dataset synthesize d --model m --describe shop "+flags)...)
}

func TestAThousandItemsAreStagedAndOnlyTheAcceptedEnterTheDraft(t *testing.T) {
	c := withWriter(t, fresh)
	c.Publish("d", scenario("Hello"))
	synthesize(c, 0, "--count 1000 --edge --hostile")
	later := synthesize(c, 1, "--count 1")
	if later.Count != 0 || later.Duplicates == 0 {
		t.Errorf("repeats of staged items were staged: %+v", later)
	}
	staged, cases := clitest.JSON[[]dataset.Staged](c, 0, "staged", "list", "d"), map[string]int{}
	for _, item := range staged {
		cases[item.Provenance.Case]++
	}
	if got := fmt.Sprint(cases); got != "map[edge:250 hostile:250 typical:500]" {
		t.Errorf("cases: %s", got)
	}
	c.Exits(2, []string{"staged", "accept", "d", staged[0].ID, "typo"}, `no staged item "typo"`)
	c.Must("staged", "accept", "d", staged[3].ID, staged[999].ID)
	if discarded := clitest.JSON[dataset.Review](c, 0, "staged", "discard", "d", "--all"); len(discarded.IDs) != 998 {
		t.Errorf("%d were discarded", len(discarded.IDs))
	}
	items := strings.Split(strings.TrimSpace(c.Must("dataset", "export", "d")), "\n")
	if len(items) != 3 || !strings.Contains(items[2], staged[999].ID) || !strings.Contains(items[2], `"metadata":{"origin":"model-written"},"provenance":{"origin":"model-written","model":"m"`) {
		t.Errorf("draft: %s", items)
	}
}

func TestStagedItemsArePagedAcrossBatches(t *testing.T) {
	c := withWriter(t, func(a assignment) []string {
		a.Part += 1000 * len(a.Examples)
		return fresh(a)
	})
	c.Must("dataset", "create", "d")
	synthesize(c, 0, "--count 900")
	c.Must("item", "add", "d", scenario("Hello"))
	second := synthesize(c, 0, "--count 300")
	ids := map[string]bool{}
	for _, item := range clitest.JSON[[]dataset.Staged](c, 0, "staged", "list", "d") {
		ids[item.ID] = true
	}
	if ofSecond := clitest.JSON[[]dataset.Staged](c, 0, "staged", "list", "d", "--batch", second.Batch); len(ids) != 1200 || len(ofSecond) != 300 {
		t.Errorf("%d in all, %d of the second batch", len(ids), len(ofSecond))
	}
}

func TestInvalidAndRepeatedItemsAreAskedForAgain(t *testing.T) {
	c := withWriter(t, func(a assignment) []string {
		if a.Part == 1 {
			return []string{`{"turns":[]}`, `"text"`, scenario("hello  THERE"), scenario("New"), scenario("new")}
		}
		return append(fresh(a), scenario("One too many"))
	})
	c.Publish("d", scenario("Hello there"))
	if s := synthesize(c, 0, "--count 5"); s.Count != 5 || s.Refused != 2 || s.Duplicates != 2 || s.Problems[0].Field != "turns" {
		t.Errorf("staging: %+v", s)
	}
}

func TestWhatWasWrittenBeforeTheModelFailedIsKept(t *testing.T) {
	c := withWriter(t, func(a assignment) []string {
		if a.Part > 1 || a.Count < 10 {
			return nil
		}
		return fresh(a)
	})
	c.Must("dataset", "create", "d")
	if s := synthesize(c, 1, "--count 500"); s.Count != 10 || !strings.Contains(s.Notes[0], "10 of 500 items were written: model m refused") {
		t.Errorf("staging: %+v", s)
	}
	c.Exits(3, strings.Fields("dataset synthesize d --model m --describe shop --count 2"), "no item was written")
	c.Exits(2, strings.Fields("dataset synthesize d --model m --describe shop --count 1001"), "1 to 1000")
	c.Exits(2, strings.Fields("dataset synthesize d --model m --describe shop --seed none"), `no item "none"`)
	c.Exits(2, strings.Fields("dataset synthesize d --model unknown --describe shop"), "unknown")
}

func TestRowsAreWrittenFromTheNamedSeedsAndCheckedAgainstTheColumns(t *testing.T) {
	c := withWriter(t, func(a assignment) []string {
		if got := fmt.Sprintf("%s %d %s", a.Description, len(a.Columns), a.Examples); got != `shop 2 [{"question":"Two?","answer":2}]` {
			t.Errorf("the model was given %s", got)
		}
		return []string{`{"question":"Four?","answer":"four"}`, `{"code":"a","question":"Three?","answer":3}`}
	})
	c.Must("dataset", "create", "d", "--key", "code", "--from", c.File("rows.jsonl", `{"code":"a","question":"One?","answer":1}`+"\n"+`{"code":"b","question":"Two?","answer":2}`))
	s := synthesize(c, 0, "--count 1 --seed b")
	c.Must("staged", "accept", "d", "--all")
	if row := c.Must("item", "show", "d", s.Preview[0].ID); s.Refused != 1 || !strings.Contains(row, "Three?") || !strings.Contains(row, "model-written") {
		t.Errorf("%d refused; row %s", s.Refused, row)
	}
}
