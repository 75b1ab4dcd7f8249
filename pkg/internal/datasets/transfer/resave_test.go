package transfer_test

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"evalgate/pkg/dataset"
)

func csvOf(t testing.TB, records [][]string) string {
	var out strings.Builder
	must(t, csv.NewWriter(&out).WriteAll(records))
	return out.String()
}

func TestWhatASpreadsheetRespellsInACSVExportIsUndone(t *testing.T) {
	respelled := [][2]string{
		{"00420", "420"}, {"1.50", "1.5"}, {"1e3", "1.00E+03"}, {"true", "TRUE"}, {"1,000", "1000"}, {"(5)", "-5"}, {"+5", "5"},
		{"50%", "50.00%"}, {"$5", "$5.00"}, {"123456789012", "1.23457E+11"}, {"9007199254740993", "9.00719925474099E+015"},
		{"4111111111111119", "4111111111111110"}, {"0.1234567890123", "0.123456789"}, {"0.30000000000000004", "0.3"},
		{"2024-03-15", "3/15/2024"}, {"2024-03-15", "15.03.2024"}, {"2024-03-15 09:30:45", "3/15/2024 9:30"},
		{"3/4", "4-Mar"}, {"3/4", "03/04/26"}, {"12:30", "12:30:00 PM"},
	}
	edited := [][2]string{
		{"00420", "421"}, {"00420", "0420"}, {"00420", ""}, {"1.5", "1.50"}, {"1.50", "1.6"}, {"1.2340", "1.23"}, {"TRUE", "true"}, {"true", "FALSE"}, {"$5", "5"},
		{"9007199254740993", "9007199254740992"}, {"123456789012", "123456789010"}, {"0.123456789", "0.123456788"},
		{"2024-03-04", "2024-04-03"}, {"3/4/2024", "4/3/2024"}, {"2024-03-15", "3/16/2024"}, {"12:30", "12:30:00 AM"}, {"09:30:45", "09:30:00"},
	}
	all := slices.Concat(respelled, edited)
	var rows, want []string
	for i, pair := range all {
		row := func(text string) string { return fmt.Sprintf(`{"id":"%03d","text":%q}`, i, text) }
		rows = append(rows, row(pair[0]))
		if i < len(respelled) {
			want = append(want, row(pair[0]))
		} else {
			want = append(want, strings.Replace(row(pair[1]), `,"text":""`, "", 1))
		}
	}
	u := newUser(t)
	u.create("d", strings.Join(rows, "\n"), "--key", "id")
	records := recordsOf(t, u.export("d", "csv"))
	for i, pair := range all {
		copy(records[i+1], []string{fmt.Sprint(i), fmt.Sprint(i), pair[1]})
	}
	got := u.imports(0, "d", csvOf(t, records), "--mode", "upsert")
	u.wantRows("d", want...)
	if len(got.Notes) != 1 || !strings.Contains(got.Notes[0], `"0" for "000" in row 2`) {
		t.Errorf("the notes are %q", got.Notes)
	}

	u.imports(0, "d", csvOf(t, [][]string{records[0], {"000", "000", "420", ""}}), "--mode", "upsert")
	if got := u.rows("d")[0]; got != `{"id":"000","text":"420"}` {
		t.Errorf("without its note the row became %s", got)
	}
}

func TestAnExportMayBeSavedInTheOtherFormat(t *testing.T) {
	u := newUser(t)
	u.create("d", `{"scenario_id":"007","input":"=1+1","due":"2024-03-15T09:30","share":"50%","big":123456789012,"flag":true,"code":"1","quoted":"'=x"}`)
	records := recordsOf(t, u.export("d", "csv"))
	workbook := inExcelize(t, "", func(book *excelize.File) {
		must(t, book.SetSheetRow("Sheet1", "A1", &records[0]))
		must(t, book.SetSheetRow("Sheet1", "A2", &[]any{7, records[1][1], time.Date(2024, 3, 15, 9, 30, 0, 0, time.UTC), 0.5, 123456789012, true, 1, records[1][7], records[1][8]}))
	})
	wantCounts(t, u.imports(0, "d", workbook, "--mode", "replace"), dataset.Counts{Unchanged: 1})

	inExcelize(t, u.export("d", "xlsx"), func(book *excelize.File) {
		var err error
		records, err = book.GetRows("Sheet1")
		must(t, err)
	})
	records[1][4], records[1][5] = "1.23457E+11", "TRUE"
	wantCounts(t, u.imports(0, "d", csvOf(t, records), "--mode", "replace"), dataset.Counts{Unchanged: 1})
}

func TestLineBreaksSurviveAProgramThatUnifiesThem(t *testing.T) {
	u := newUser(t)
	u.create("d", `{"windows":"a\r\nb","mixed":"a\r\nb\nc","alone":"a\rb"}`)
	saved := inExcelize(t, u.export("d", "xlsx"), func(book *excelize.File) {
		for _, place := range []string{"B2", "C2", "D2"} {
			text, err := book.GetCellValue("Sheet1", place)
			must(t, err)
			must(t, book.SetCellStr("Sheet1", place, strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)))
		}
	})
	wantCounts(t, u.imports(0, "d", saved, "--mode", "upsert"), dataset.Counts{Unchanged: 1})
}
