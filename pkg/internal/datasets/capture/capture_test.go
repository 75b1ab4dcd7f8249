package capture_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/attempt/attempttest"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
	"evalgate/pkg/internal/trace/tracetest"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func words(line string, more ...string) []string { return append(strings.Fields(line), more...) }

func refund(session string) []tracetest.Turn {
	return []tracetest.Turn{
		{Session: session, Start: noon, Input: "Hello from " + session, Output: "Hi"},
		{Session: session, Start: noon.Add(time.Minute), Input: "Refund order 17", Output: "No such order", Steps: [][]tracetest.Call{
			{{Name: "shop___find_order", Arguments: `{"order":9007199254740993,"filter":"{\"price\":1.50}"}`, Result: "none", Failed: true}},
		}},
	}
}

func spanFile(c *clitest.CLI, turns ...tracetest.Turn) string {
	var records []json.RawMessage
	for _, turn := range turns {
		records = append(records, turn.Unified(tracetest.Strands)...)
	}
	return c.File("spans.json", string(jsonval.Array(records)))
}

func withDataset(t *testing.T) *clitest.CLI {
	c := clitest.New(t)
	c.Must("dataset", "create", "d")
	return c
}

func capture(c *clitest.CLI, code int, args ...string) dataset.Staging {
	c.T.Helper()
	return clitest.JSON[dataset.Staging](c, code, append([]string{"capture", "d"}, args...)...)
}

func draft(c *clitest.CLI) []dataset.Item {
	return clitest.JSON[[]dataset.Item](c, 0, "item", "list", "d")
}

func wantFields(t *testing.T, item dataset.Item, want map[string]string) {
	t.Helper()
	compact, _ := jsonval.Compact(item.Data)
	fields, _ := jsonval.Members(compact)
	for name, value := range want {
		if got := string(fields.Get(name)); got != value {
			t.Errorf("%s is %s, want %s", name, got, value)
		}
	}
}

func TestASessionIsStagedThenAcceptedAndNothingIsExpectedOfIt(t *testing.T) {
	c := withDataset(t)
	file := spanFile(c, refund("s1")...)
	if preview := capture(c, 0, file, "--dry-run"); preview.Count != 1 || preview.Batch != "" || c.Must("staged", "list", "d") != "" {
		t.Fatalf("a dry run gave %+v", preview)
	}
	c.Exits(0, words("capture d", file), "Hello from s1", "evalgate staged accept d --batch")
	staged := clitest.JSON[[]dataset.Staged](c, 0, "staged", "list", "d")
	if len(staged) != 1 || len(draft(c)) != 0 {
		t.Fatalf("staged %+v, draft %+v", staged, draft(c))
	}
	if p := staged[0].Provenance; p.Source != "spans.json" || p.Session != "s1" || len(p.Traces) != 2 || !p.Time.Equal(noon) {
		t.Errorf("provenance: %+v", p)
	}
	c.Exits(0, words("staged show d", staged[0].ID), `"observed"`)
	c.Must("staged", "accept", "d", staged[0].ID)
	wantFields(t, draft(c)[0], map[string]string{
		"turns": `[{"input":"Hello from s1"},{"input":"Refund order 17"}]`, "expected_trajectory": "", "metadata": `{"origin":"captured"}`,
		"provenance": string(jsonval.Encode(staged[0].Provenance)),
		"observed": `[{"output":"Hi"},{"output":"No such order","tools":[{"name":"shop___find_order",` +
			`"arguments":{"order":9007199254740993,"filter":"{\"price\":1.50}"},"result":"none","failed":true}]}]`,
	})
	c.Exits(2, words("staged accept d", staged[0].ID), "no staged item")
}

func TestWhatTheAgentDidIsExpectedOnlyOnRequest(t *testing.T) {
	c := withDataset(t)
	capture(c, 0, spanFile(c, refund("s1")...), "--expect", "response,tools", "--accept")
	wantFields(t, draft(c)[0], map[string]string{
		"turns":               `[{"input":"Hello from s1","expected_response":"Hi"},{"input":"Refund order 17","expected_response":"No such order"}]`,
		"expected_trajectory": `["shop___find_order"]`,
	})
	toolLost := slices.Delete(refund("s2")[1].Unified(tracetest.Strands), 3, 4)
	c.Exits(1, words("capture d --expect tools", c.File("lost.json", string(jsonval.Array(toolLost)))), "may be incomplete")
}

func TestWhatWasCapturedBeforeIsSkippedEvenIfDiscarded(t *testing.T) {
	c := withDataset(t)
	twin := refund("twin")
	twin[0].Input, twin[0].Start = "  HELLO from s1", noon.Add(time.Second)
	other := tracetest.Turn{Session: "s2", Start: noon.Add(time.Hour), Input: "Hours?", Output: "9 to 5"}
	file := spanFile(c, append(slices.Concat(refund("s1"), twin), other)...)
	counts := func(args ...string) string {
		s := capture(c, 0, append(args, file)...)
		return fmt.Sprintf("%d staged, %d known, %d alike", s.Count, s.Known, s.Duplicates)
	}
	got := []string{counts("--limit", "1", "--accept"), counts(), counts()}
	c.Must("staged", "discard", "d", "--all")
	got = append(got, counts(), counts("--again"))
	want := []string{"1 staged, 0 known, 0 alike", "1 staged, 1 known, 1 alike", "0 staged, 2 known, 1 alike", "0 staged, 2 known, 1 alike", "2 staged, 1 known, 0 alike"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestPersonalDataIsMaskedAlikeEverywhereAndBeforeAModelSeesIt(t *testing.T) {
	c, aws := withDataset(t), attempttest.Start(t)
	testenv.SealAWS(t, aws.URL)
	aws.AddModel("m", attempttest.Script(attempttest.Answer{Text: `{"assertions":["Confirms the address"]}`}))
	turn := tracetest.Turn{Session: "ana@example.com", Start: noon, Input: "I am Ana@example.com, account ACC-12, card 4111 1111 1111 1111", Output: "Sent to bo@example.com",
		Steps: [][]tracetest.Call{{{Name: "pay", Arguments: `{"card":4111111111111111,"note":"{\"to\":\"x\\nana\\u0040example.com\"}"}`, Result: "Call (212) 555-0147"}}}}
	first := capture(c, 0, spanFile(c, turn), "--mask", `ACC-\d+|[a-z]{8}\]`, "--propose", "m")
	if got := fmt.Sprint(first.Masked); got != "map[card:1 email:2 masked:1 phone:1]" {
		t.Errorf("masked %s", got)
	}
	if seen := string(jsonval.Encode(first)) + fmt.Sprint(aws.Prompts("m")); regexp.MustCompile(`example\.com|4111|ACC-|555-`).MatchString(seen) {
		t.Errorf("personal data is left in %s", seen)
	}
	wantFields(t, first.Preview[0].Item, map[string]string{"assertions": `["Confirms the address"]`})
	ana := first.Preview[0].Provenance.Session
	if first.Preview[0].Provenance.Model != "m" || strings.Count(string(first.Preview[0].Data), ana) != 3 {
		t.Errorf("item: %s", first.Preview[0].Data)
	}

	later := spanFile(c, tracetest.Turn{Session: "later", Start: noon, Input: "ana@example.com", Output: "Hi"})
	c.Must("dataset", "create", "other")
	inOther := clitest.JSON[dataset.Staging](c, 0, "capture", "other", later).Preview[0].Summary
	unmasked, inSame := capture(c, 0, later, "--no-mask", "--dry-run").Preview[0].Summary, capture(c, 0, later).Preview[0].Summary
	if inSame != ana || inOther == ana || unmasked != "ana@example.com" {
		t.Errorf("%s became %s, in another dataset %s, and unmasked %s", ana, inSame, inOther, unmasked)
	}
}

func TestAFailedProposalLosesNoItem(t *testing.T) {
	c, aws := withDataset(t), attempttest.Start(t)
	testenv.SealAWS(t, aws.URL)
	aws.AddModel("m", attempttest.Script(attempttest.Answer{Text: "I would rather not."}))
	file := spanFile(c, refund("s1")...)
	c.Exits(2, words("capture d --propose unknown", file), "unknown")
	c.Exits(0, words("capture d --propose m --accept", file), "1 of the items got no assertions")
	wantFields(t, draft(c)[0], map[string]string{"assertions": ""})
}

func table(c *clitest.CLI, key string, columns ...dataset.Column) {
	if _, err := c.Client().CreateDataset(c.T.Context(), "d", dataset.Spec{Layout: dataset.Layout{Columns: columns, Key: key}}); err != nil {
		c.T.Fatal(err)
	}
}

func TestATableGetsARowForEachTurnByJSONPath(t *testing.T) {
	c := clitest.New(t)
	table(c, "code", []dataset.Column{
		{Name: "code", Type: dataset.String}, {Name: "Question", Type: dataset.String}, {Name: "reference_output", Type: dataset.String},
		{Name: "order", Type: dataset.Int}, {Name: "price", Type: dataset.String}, {Name: "used", Type: dataset.Array}, {Name: "actual_output", Type: dataset.Trajectory},
	}...)
	file := spanFile(c, refund("s1")...)
	c.Exits(2, words("capture d --map question=$.inputs", file), `did you mean "input"`)
	c.Exits(2, words("capture d --map qestion=$.input", file), `no column "qestion"`)
	c.Exits(2, words("capture d --expect tools", file), "expected_trajectory")
	c.Exits(1, words("capture d --dry-run --map order=$.output", file), "order: is text")
	capture(c, 0, words(`--accept --map question=$.input --map order=$.tools[0].arguments.order --map price=$.tools[-1].arguments.filter.price`,
		"--map", `used=$.spans[?@.kind=="model"].attributes["gen_ai.usage.input_tokens"]`, file)...)
	rows := draft(c)
	wantFields(t, rows[0], map[string]string{"Question": `"Hello from s1"`, "order": "", "used": "[100]", "observed": `[{"output":"Hi"}]`})
	wantFields(t, rows[1], map[string]string{
		"code": `"` + rows[1].ID + `"`, "order": "9007199254740993", "price": `"1.50"`, "used": "[100,100]", "reference_output": "",
	})
	cells, _ := jsonval.Members(rows[1].Data)
	if recording, err := dataset.ReadTrajectory(cells.Get("actual_output")); err != nil || recording.Output != "No such order" || !recording.Tools[0].Failed {
		t.Errorf("trajectory %+v: %v", recording, err)
	}
}

func TestBadRequestsAreRefusedWithTheFix(t *testing.T) {
	c := withDataset(t)
	file := spanFile(c, refund("s1")...)
	c.Must("dataset", "create", "actors", "--schema", "simulated")
	for line, want := range map[string]string{
		"capture d":                                     "give one source",
		"capture d --session s":                         "add --log-group",
		"capture d --log-group g --since monday":        "write an age",
		"capture d --log-group g --since 1h --until 2h": "swap them",
		"capture d --target prod":                       "name the log groups",
		"capture d --limit 1001 " + file:                "1 to 1000",
		"capture d --mask ( " + file:                    "not a regular expression",
		"capture d --map a=$.input " + file:             "no columns",
		"capture actors " + file:                        "schema scenarios",
		"capture d@1 " + file:                           "versions never change",
		"capture d " + c.File("bad.json", "{}\n["):      "bad.json, line 2",
		"staged accept d":                               "by id, by batch",
		"staged discard d --batch b":                    "no staged batch",
	} {
		c.Exits(2, words(line), want)
	}
	spans, _ := refund("s1")[0].Split(tracetest.Strands)
	c.Exits(2, words("capture d", c.File("http.json", string(spans[0]))), "no span in http.json is of an agent")
	c.Exits(1, words("capture d", c.File("half.json", string(jsonval.Array(spans)))), "no user message for turn 1")
}

func TestARepeatedAcceptWritesOnce(t *testing.T) {
	c := withDataset(t)
	batch := capture(c, 0, spanFile(c, refund("s1")...)).Batch
	c.Exits(2, words("staged accept d --all --if-match 9"), "not 9")
	api := c.Client()
	for range 2 {
		review, err := api.AcceptStaged(t.Context(), "d", dataset.Selection{Batch: batch}, client.IdempotencyKey("k"))
		if err != nil || len(review.IDs) != 1 || len(draft(c)) != 1 {
			t.Fatalf("review %+v: %v", review, err)
		}
	}
}
