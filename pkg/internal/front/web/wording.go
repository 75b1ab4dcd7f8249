package web

import (
	"cmp"

	"evalgate/pkg/fault"
)

// fieldLabels has the labels of the form fields that set a parameter.
var fieldLabels = map[string]string{
	"sheet": "Sheet", "mode": "Mode", "key": "Key column", "map": "Where each column goes",
	"header_row": "Row of the headings", "no_header": "It has no headings", "delimiter": "Delimiter", "encoding": "Encoding",
	"skip_invalid": "Import without the refused rows",
}

// choiceLabels has the labels of a list's options, where they differ from the values.
var choiceLabels = map[string]string{"upsert": "Update by id, and add the rest"}

// places says where in the console an action is taken.
var places = map[string]string{
	"dataset list": "the list of datasets", "item list": "the Items tab", "dataset versions": "the Versions tab",
	"dataset publish": "Publish", "column add": "the Columns tab", "column retype": "the Columns tab",
	"staged list": "the Review tab", "run list": "the Runs tab", "suite list": "the Runs tab", "suite put": "New suite",
	"run attempts": "the run's page", "run cancel": "Cancel",
}

// labelOf words advice with the console's own controls. What only the command can do keeps the command's wording.
func labelOf(term fault.Term) string {
	label := fieldLabels[term.Parameter]
	switch {
	case label == "":
		return cmp.Or(places[term.Action], fault.CommandLine(term))
	case term.Value == "":
		return "“" + label + "”"
	}
	return "“" + label + ": " + cmp.Or(choiceLabels[term.Value], term.Value) + "”"
}
