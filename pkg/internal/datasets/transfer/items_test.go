package transfer_test

import (
	"strings"
	"testing"
)

func TestItemCommandsTakeWhatAnExportWrites(t *testing.T) {
	u := newUser(t)
	u.create("d", "Customer Question,count,Zip Code\nWhere?,1,00420\n")
	id := u.items("d")[0].ID
	u.Must("item", "edit", "d", "--file", u.File("edited", strings.Replace(u.export("d", "jsonl"), "Where?", "When?", 1)))
	u.wantRows("d", `{"customer_question":"When?","count":1,"zip_code":"00420"}`)
	u.Must("item", "edit", "d", id, "--set", "count=5", "--set", "Zip Code=10115", "--unset", "Customer Question")
	u.Exits(2, words("item edit d --set count=many", id), "count: is text")
	u.Exits(2, words("item edit d --set", "zip_code=caf\xE9", id), "not UTF-8")
	u.wantRows("d", `{"count":5,"zip_code":"10115"}`)
}

func TestInputThatCannotBeReadIsLocated(t *testing.T) {
	u := newUser(t)
	u.create("d", "n\n1\n")
	u.Exits(2, words("item add d --file", u.File("list", "[\n {\"n\": 1},\n {\"n\": NaN}\n]\n")), "line 3 is not valid JSON")
	u.Exits(2, words("item add d --file", u.File("lines", "{\"n\": 1}\n{\"n\": 2\n{\"n\": 3}\n")), "line 3", "starts on line 2")
	u.Exits(2, words("dataset import d", u.Dir), "is a folder")
}
