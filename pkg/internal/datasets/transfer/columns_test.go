package transfer_test

import (
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/tests/clitest"
)

func TestColumnsChangeInTheDraftOnly(t *testing.T) {
	u := newUser(t)
	const published = `{"id":"a","the_question":"q","note":"n"}`
	u.create("d", "id,The question,note\na,q,n\n", "--key", "id")
	u.Must(words("dataset publish d")...)
	u.Must(words("column rename d", "The question", "input")...)
	u.Must(words("column rename d id case")...)
	u.Must(words("column drop d note")...)
	u.Must(words("column add d note")...)
	u.Exits(2, words("column add d level --type int --required"), "level", "required")
	u.Must(words("column add d level --type int --required --default 3")...)
	u.wantRows("d", `{"case":"a","input":"q","level":3}`)
	u.wantRows("d@1", published)
	if got := types(dataset.Layout{Columns: clitest.JSON[[]dataset.Column](u.CLI, 0, words("column list d@1")...)}); got != "id:string the_question:string note:string" {
		t.Errorf("version 1 has the columns %s", got)
	}
	u.Exits(0, words("column list d"), "key", "required")
	u.Exits(2, words("column drop d case"), "key")
	u.Exits(2, words("column rename d input level"), "already has a column")
	u.Exits(2, words("column add d 2nd"), "start with a letter")
	u.Exits(2, words("column drop d inptu"), "has no column")
}

func TestRetypingLosesNothing(t *testing.T) {
	u := newUser(t)
	u.create("d", `{"a":"7","b":"007","c":1.50,"d":"[1]"}`+"\n"+`{"a":null,"b":"8","c":2}`)
	u.Exits(2, words("column retype d b int"), `is "007", which would change to 7`)
	u.Exits(2, words("column retype d c int"), "is 1.50")
	u.Must(words("column retype d a int")...)
	u.Must(words("column retype d c string")...)
	u.Must(words("column retype d d array")...)
	u.wantRows("d", `{"a":7,"b":"007","c":"1.50","d":[1]}`, `{"a":null,"b":"8","c":"2"}`)
}

func TestAColumnsSchemaHoldsForEveryRow(t *testing.T) {
	u := newUser(t)
	u.create("d", `{"o":{"n":9007199254740993}}`)
	u.Exits(2, words("column update d o --json-schema", `{"properties":{"n":{"maximum":9007199254740992}}}`), "does not meet", "/n")
	u.Exits(2, words("column update d o --json-schema", `{"$ref":"file://`+u.File("other.json", "{}")+`"}`), "never loaded")
	u.Must(words("column update d o --json-schema", u.File("schema.json", `{"required":["n"]}`))...)
	u.Exits(2, words("item add d", `{"o":{}}`), "missing property 'n'")
	u.Exits(2, words("item add d", `{"oo":{}}`), `did you mean "o"`)
	u.Must(words("column update d o --json-schema {}")...)
	u.Must(words("item add d", `{"o":{}}`)...)
}
