package transfer_test

import (
	"fmt"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
)

func TestYAMLHoldsTheSameItemsAsJSON(t *testing.T) {
	const list = `# Refunds
- &first
  scenario_id: a
  input: |
    Two
    lines
  metadata: {price: 1.50, code: 00420, big: 12345678901234567890123, day: 2024-03-15, vip: true, reply: no, none: ~}

- <<: *first
  scenario_id: b
`
	const rest = `"input":"Two\nlines\n","metadata":{"price":1.50,"code":"00420","big":12345678901234567890123,"day":"2024-03-15","vip":true,"reply":"no","none":null}}`
	u := newUser(t)
	for name, content := range map[string]string{
		"list":    list,
		"windows": "\uFEFF" + strings.ReplaceAll("%YAML 1.1\n---\n"+list, "\n", "\r\n"),
		"wrapped": "title: Refunds\nscenarios:\n" + list,
	} {
		if result := u.create(name, content); result.Format != dataset.FormatYAML || result.Layout.Schema != dataset.Scenarios {
			t.Errorf("%s was read as %s, of %s", name, result.Format, result.Layout.Schema)
		}
		u.wantRows(name, `{"scenario_id":"a",`+rest, `{"scenario_id":"b",`+rest)
	}
	u.create("documents", "question: One?\nanswer: 1\n---\nquestion: Two?\nanswer: 2\n")
	u.wantRows("documents", `{"question":"One?","answer":1}`, `{"question":"Two?","answer":2}`)
	u.create("flow", "- {question: One}")
	u.wantRows("flow", `{"question":"One"}`)

	const written = "- scenario_id: a\n  input: |\n    Two\n    lines\n  metadata:\n    price: 1.50\n    code: \"00420\"\n"
	if got := u.export("list", "yaml"); !strings.HasPrefix(got, written) || !strings.Contains(got, `reply: "no"`) {
		t.Errorf("exported\n%s", got)
	}
}

func TestBadYAMLIsLocated(t *testing.T) {
	u := newUser(t)
	bomb := "- a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("  a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for content, says := range map[string]string{
		"- scenario_id: a\n  input: Hi\n- scenario_id: b\n  inptu: Hi\n": `line 3, item "b", inptu`,
		"- question: a\n  question: b\n":                                 "line 2, question: is also set on line 1",
		"- question: a\n\tanswer: b\n":                                   "starts as YAML, but is not valid",
		"- question: Note: this\n  answer: b\n":                          "single quotes",
		"- question: a\n  answer: {{name}}\n":                            "without quotes",
		"- question: caf\xe9\n":                                          "line 1 is not UTF-8",
		"- question: &a [*a]\n":                                          "aliases",
		bomb:                                                             "aliases",
		"- question: " + strings.Repeat("a", 16<<20):                     "limit of 16 MB for YAML",
	} {
		u.Exits(2, words("dataset create d --from", u.File("in", content)), says)
	}
}

func TestTextThatIsNoTableIsRefused(t *testing.T) {
	u := newUser(t)
	for _, content := range []string{
		"dataset: support\nagent:\n  url: http://127.0.0.1:8080\n",
		"- apples\n- pears\n",
		"# Notes\nAsk about fees\nAsk about cards\n",
		"Meeting notes\n\nWe met today and talked\nNothing was decided\n",
		"Dear team, here are the cases.\nFirst the fee\nThen the card\nThen, at last, the loan\n",
		"What is the fee?\nWhere is my card?\n",
		"[server]\nport = 80\n",
		"name = \"x\"\nversion = 1\n",
		"import os\ndef main():\n    print(os.name)\n    return 0\n",
		"| question | answer |\n|---|---|\n| a | b |\n",
		"Cases\n=====\none\ntwo\n",
		"<cases>\n<case>a</case>\n</cases>\n",
		"2024-03-15 09:30:00 INFO started the server on port 80\n2024-03-15 09:30:01 INFO ready\n",
	} {
		u.Exits(2, words("dataset create d --from", u.File("in", content)), "formats that are read are csv, tsv, xlsx")
	}
	for i, c := range []struct{ content, flags, first string }{
		{"question\nWhat is the fee?\n\nWhere is my card?\n", "", `{"question":"What is the fee?"}`},
		{"Customer Question (English)\nWhat is the fee?\n", "", `{"customer_question_english":"What is the fee?"}`},
		{"Exported: today\nid,question\n1,Why?\n2,How?\n", "", `{"id":1,"question":"Why?"}`},
		{"What did you ask?,Was it right?\nThe fee,yes\n", "", `{"what_did_you_ask":"The fee","was_it_right":"yes"}`},
		{"What did you ask?\nThe fee\n", "--header-row 1", `{"what_did_you_ask":"The fee"}`},
		{"What is the fee?\nWhere is my card?\n", "--no-header", `{"column_1":"What is the fee?"}`},
	} {
		name := fmt.Sprint("table", i)
		if u.create(name, c.content, words(c.flags)...); u.rows(name)[0] != c.first {
			t.Errorf("%q gave %s", c.content, u.rows(name))
		}
	}
}

func TestARowOfUnitsIsNoted(t *testing.T) {
	u := newUser(t)
	for i, c := range []struct {
		second string
		noted  bool
	}{
		{",EUR,ms", true}, {"[text],[EUR],[ms]", true}, {"-,(€),s", true}, {"text,USD per month,seconds", true},
		{"What is the limit?,n/a,n/a", false}, {"Fee,3,4", false}, {"Fee,,", false},
	} {
		notes := u.create(fmt.Sprint("d", i), "question,price,time\n"+c.second+"\nWhat is the fee?,1.5,20\nWhy?,2,30\n").Notes
		if got := strings.Contains(strings.Join(notes, "\n"), "row 2 looks like a row of units"); got != c.noted {
			t.Errorf("%s gave the notes %q", c.second, notes)
		}
	}
}

func TestALongKeyGivesAnIDOfItsOwn(t *testing.T) {
	u, long := newUser(t), strings.Repeat("很长的问题", 30)
	u.create("d", "Question,answer\n"+long+"1,a\n"+long+"2,b\nshort,c\n", "--key", "Question")
	items := u.items("d")
	if len(items) != 3 || !strings.HasPrefix(items[0].ID, "很长") || len(items[0].ID) > dataset.MaxIDBytes || items[2].ID != "short" {
		t.Fatalf("the items are %+v", items)
	}
	for _, format := range []string{"csv", "xlsx", "jsonl"} {
		wantCounts(t, u.imports(0, "d", u.export("d", format), "--mode", "upsert"), dataset.Counts{Unchanged: 3})
	}
	wantCounts(t, u.imports(0, "d", "Question,answer\n"+long+"2,new\n", "--mode", "upsert"), dataset.Counts{Changed: 1, Unchanged: 2})
	u.wantRows("d", `{"Question":"`+long+`1","answer":"a"}`, `{"Question":"`+long+`2","answer":"new"}`, `{"Question":"short","answer":"c"}`)
}
