package eval

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/placeholder"
)

const (
	maxNameLength = 100
	maxEvaluators = 100
)

// Validate checks a suite whose defaults are filled in, as after a change to one that ParseSuite returned.
func (s Suite) Validate() error {
	if problems := s.problems(); len(problems) > 0 {
		return refuseSuite(problems)
	}
	return nil
}

type validator struct{ problems []fault.Problem }

func (v *validator) require(ok bool, field, format string, args ...any) bool {
	if !ok {
		v.problems = append(v.problems, fault.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
	}
	return ok
}

func (s Suite) problems() []fault.Problem {
	var v validator
	v.name("name", s.Name)
	if v.require(s.Dataset != "", "dataset", "is missing; name one, as in dataset: support@3 or dataset: ./cases.jsonl") && !IsPath(s.Dataset) {
		_, err := dataset.ParseRef(s.Dataset, dataset.Latest)
		if err != nil && strings.ContainsAny(s.Dataset, "./") {
			err = fmt.Errorf("%w; if it is a file, write ./%.200s", err, s.Dataset)
		}
		v.require(err == nil, "dataset", "%v", err)
	}
	v.agent(s.Agent)
	v.require(s.Trials >= 1 && s.Trials <= MaxTrials, "trials", "is %d; write 1 to %d", s.Trials, MaxTrials)
	v.require(s.Concurrency >= 1 && s.Concurrency <= MaxConcurrency, "concurrency", "is %d; write 1 to %d", s.Concurrency, MaxConcurrency)
	v.require(s.Rate >= 0, "rate", "is negative; write the most agent calls a second")
	v.require(s.Deadline >= 0, "deadline", "is negative; write how long the run may take")
	v.require(s.Budget >= 0, "budget", "is negative; write the most dollars to spend")
	v.require(s.Budget <= 0 || len(s.Prices) > 0, "budget", "needs prices; add prices: {MODEL_ID: {input: 3, output: 15}}, in dollars per million tokens")
	for _, model := range slices.Sorted(maps.Keys(s.Prices)) {
		v.require(s.Prices[model].Input >= 0 && s.Prices[model].Output >= 0, "prices."+model, "is negative; write dollars per million tokens")
	}
	v.require(s.Filter.IDs == nil || len(s.Filter.IDs) > 0, "filter.ids", "is empty; list some ids or remove it")
	v.match("filter.metadata", s.Filter.Metadata)
	v.model("judge", s.Judge)
	v.model("actor", s.Actor)
	v.saving(s)
	v.evaluators(s.Evaluators)
	v.functions(s)
	v.monitoring(s)
	timed := s.Agent.Kind() != AgentRecorded || s.Monitors()
	for i, e := range s.Evaluators {
		v.require(e.Type != "latency" || timed, fmt.Sprintf("evaluators[%d].type", i), "cannot time recorded replies; remove it")
	}
	v.gate(s.Gate, s.Evaluators)
	return v.problems
}

func (v *validator) name(field, name string) {
	ok := strings.TrimSpace(name) != "" && utf8.RuneCountInString(name) <= maxNameLength && !strings.ContainsFunc(name, unicode.IsControl)
	v.require(ok, field, "must be one line of 1 to %d characters", maxNameLength)
}

func (v *validator) match(field string, m Match) {
	v.require(m == nil || len(m) > 0, field, "is empty; name some metadata, as in {priority: critical}, or remove it")
}

// given lists the settings of a struct that are not zero.
func given[T any](settings T) []string {
	var names []string
	for name, value := range settingsOf(reflect.ValueOf(settings)) {
		if !value.IsZero() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// objectStart is how a JSON object begins, and a {{placeholder}} does not.
var objectStart = regexp.MustCompile(`^\s*\{\s*"`)

func (v *validator) request(a Agent) {
	body := json.RawMessage(a.Request)
	if body == nil || !a.Kind().Takes("request") {
		return
	}
	v.require(jsonval.Kind(body) != '"' || !objectStart.MatchString(jsonval.Text(body)), "agent.request",
		`is not valid JSON; every placeholder needs quotes, as in {"prompt": "{{input}}"}, and still keeps its value's type`)
	v.require(a.Protocol != "" || placeholder.Names(string(body)+string(jsonval.Encode(a.Headers))) != nil, "agent.request",
		`has no placeholder, so every scenario would send the same; write "{{input}}" where the user's message goes`)
}
