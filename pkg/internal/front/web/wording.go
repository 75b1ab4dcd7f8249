package web

import (
	"cmp"
	"regexp"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

// fieldLabels has the labels of the form fields that set a parameter.
var fieldLabels = map[string]string{
	"sheet": "Sheet", "mode": "Mode", "key": "Key column", "map": "Where each column goes", "type": "Type",
	"header_row": "Row of the headings", "no_header": "It has no headings", "delimiter": "Delimiter", "encoding": "Encoding",
	"skip_invalid": "Import without the refused rows", "on_conflict": "Rows edited since the file was exported",
	"schema": "Start empty", "again": "Even if it has it already", "trials": "Trials", "version": "Version",
}

// choiceLabels has the labels of a list's options, where they differ from the values.
var choiceLabels = map[string]string{
	"upsert": "Update by id, and add the rest", "replace": "Replace the whole draft", "keep": "Keep the draft's",
	"overwrite": "Take the file's", "table": "Empty table", "HEADING=": "Leave out",
}

// places says where in the console an action is taken, by its name or else by its noun.
var places = map[string]string{
	"dataset list": "the list of datasets", "dataset versions": "the Versions tab", "dataset publish": "“Publish”",
	"dataset log": "the Settings tab", "dataset import": "the Import and export tab", "dataset export": "the Import and export tab",
	"suite put": "“Save a new suite”", "run list": "the Runs tab", "run cancel": "“Cancel”", "run resume": "“Resume”",
	"run retry": "“Retry the errors”", "run rescore": "“Score again”", "run approve": "“Approve as baseline”",
	"item": "the Items tab", "column": "the Columns tab", "staged": "the Review tab", "suite": "the Runs tab", "run": "the run's page",
	"monitor": "the Monitor tab", "capture": "“Capture or synthesize”", "media": "the item's form", "eval": "“Start a run”", "doctor": "“Test the connection”",
}

// labelOf words advice with the console's own controls. What it has none for is named, and left to those who can do it.
func labelOf(term fault.Term) string {
	if term.Action != "" {
		noun, _, _ := strings.Cut(term.Action, " ")
		return cmp.Or(places[term.Action], places[noun], "“"+term.Action+"” (ask whoever runs evalgate here)")
	}
	label := cmp.Or(fieldLabels[term.Parameter], sentence(strings.ReplaceAll(term.Parameter, "_", " ")))
	if term.Value == "" {
		return "“" + label + "”"
	}
	return "“" + label + ": " + cmp.Or(choiceLabels[term.Value], term.Value) + "”"
}

// withoutTerminalAdvice keeps only the finding of an error whose advice needs a setting that this tab does not have.
func withoutTerminalAdvice(e *fault.Error, tab string) *fault.Error {
	for _, term := range advised(e.Remedy) {
		if term.Parameter == "here" || term.Parameter == "map" && tab != "files" {
			return fault.New(e.Code, "%s", e.Remedy.Finding).With(e.Problems...)
		}
	}
	return e
}

var quotedCommand = regexp.MustCompile("`evalgate ([a-z]+(?: [a-z]+\\b)?)[^`]*`")

// withoutCommands rewords text that was stored for a terminal, as a run's reasons and notes are. It has no remedy to go by.
func withoutCommands(stored string) string {
	return quotedCommand.ReplaceAllStringFunc(stored, func(command string) string {
		return labelOf(fault.Action(quotedCommand.FindStringSubmatch(command)[1]))
	})
}

// importNotes returns an import's notes in the console's words.
func importNotes(result dataset.ImportResult) []string {
	notes := make([]string, len(result.Notes))
	for i, note := range result.Notes {
		notes[i] = fault.Problem{Message: note, Remedy: result.Remedies[i]}.Worded(labelOf).Message
	}
	return notes
}

// advised returns the terms of a remedy that name a parameter. The remedy may be nil.
func advised(remedy *fault.Remedy) (terms []fault.Term) {
	for _, term := range cmp.Or(remedy, &fault.Remedy{}).Advice {
		if term.Parameter != "" {
			terms = append(terms, term)
		}
	}
	return terms
}
