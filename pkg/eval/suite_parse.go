package eval

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/yamlval"
)

// The settings that a suite may leave out.
const (
	defaultConcurrency = 8
	defaultTimeout     = Duration(60 * time.Second)
	defaultRequest     = `{"prompt":"{{input}}"}`
	// DefaultAlpha is the p-value below which a drop counts as a regression.
	DefaultAlpha = 0.05
)

// ParseSuite reads a suite's YAML, fills in the defaults and validates the result.
// A suite with no name takes defaultName, a file's base name. Mistakes are listed with their lines.
func ParseSuite(yamlText []byte, defaultName string) (Suite, error) {
	return parseSuite(yamlText, defaultName, func(Suite, bool) bool { return false })
}

// parseSuite reads the suite as a monitor's if monitors says so.
func parseSuite(yamlText []byte, defaultName string, monitors func(s Suite, hasAgent bool) bool) (Suite, error) {
	root, err := parseYAML(yamlText)
	if err != nil {
		return Suite{}, err
	}
	suite := Suite{Name: nameFromFile(defaultName), Trials: 1, Concurrency: defaultConcurrency, Agent: Agent{Timeout: defaultTimeout}}
	d := decoder{lines: map[string]int{}}
	d.decode("", root, reflect.ValueOf(&suite).Elem())
	if len(d.problems) > 0 {
		return Suite{}, refuseSuite(d.problems)
	}
	if monitors(suite, d.lines["agent"] != 0) {
		suite = suite.forMonitor()
		delete(d.lines, "agent.timeout")
	}
	if suite.Gate != nil && d.lines["gate.alpha"] == 0 {
		suite.Gate.Alpha = DefaultAlpha
	}
	if a := &suite.Agent; a.Request == nil && a.Protocol == "" && a.Kind().Takes("request") {
		a.Request = JSON(defaultRequest)
	}
	suite.Agent.Request = unquoteRequest(suite.Agent.Request)
	nameEvaluators(suite.Evaluators)

	problems := slices.Concat(suite.problems(), d.costProblems(suite), d.timeoutProblems(suite.Agent))
	for i, p := range problems {
		problems[i].Line = d.lineOf(p.Field)
	}
	if len(problems) > 0 {
		return Suite{}, refuseSuite(problems)
	}
	return suite, nil
}

// unquoteRequest reads a JSON object that was pasted into a YAML string as that object.
func unquoteRequest(request JSON) JSON {
	if object, err := jsonval.Compact([]byte(jsonval.Text(json.RawMessage(request)))); err == nil && jsonval.Kind(object) == '{' {
		return JSON(object)
	}
	return request
}

// costProblems finds what would let a run spend without limit, and that only the text shows: a Suite has 0 for "not given".
func (d *decoder) costProblems(suite Suite) []fault.Problem {
	var v validator
	v.require(d.lines["budget"] == 0 || suite.Budget != 0, "budget", "is 0; write the most dollars to spend, or remove it for no limit")
	for _, model := range slices.Sorted(maps.Keys(suite.Prices)) {
		at := "prices." + model
		v.require(d.lines[at+".input"] > 0 && d.lines[at+".output"] > 0, at, "needs both input and output, in dollars per million tokens")
	}
	return v.problems
}

func refuseSuite(problems []fault.Problem) error {
	slices.SortStableFunc(problems, func(a, b fault.Problem) int { return a.Line - b.Line })
	if len(problems) == 1 {
		return fault.New(fault.Invalid, "the suite has a mistake").With(problems...)
	}
	return fault.New(fault.Invalid, "the suite has %d mistakes", len(problems)).With(problems...)
}

func parseYAML(text []byte) (*yaml.Node, error) {
	if len(text) > MaxSuiteBytes {
		return nil, fault.New(fault.Invalid, "the suite has %d bytes, and the limit is %d KB; move long values into the scenarios' metadata", len(text), MaxSuiteBytes>>10)
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := documents.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fault.New(fault.Invalid, "the suite is empty").Advise("%s writes one to start from", fault.Action("init"))
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fault.New(fault.Invalid, "the suite is not valid YAML: %s; indent with spaces, and put patterns and {{placeholders}} in 'single quotes', "+
				"and likewise text inside {…} that has a comma or a question mark", strings.TrimPrefix(err.Error(), "yaml: "))
		case isNull(document.Content[0]):
		case root != nil:
			return nil, refuseSuite([]fault.Problem{{Line: document.Line, Message: "a second document starts here; keep one suite in a file"}})
		default:
			root = document.Content[0]
		}
		if root != nil && yamlval.ExpandedSize(root, maxExpandedBytes) > maxExpandedBytes {
			return nil, fault.New(fault.Invalid, "with its aliases written out, the suite is over %d KB or %d levels deep; use fewer aliases", maxExpandedBytes>>10, jsonval.MaxDepth)
		}
	}
}

const maxExpandedBytes = 2 * MaxSuiteBytes

func nameFromFile(file string) string {
	for _, extension := range []string{".yaml", ".yml"} {
		if cut := len(file) - len(extension); cut >= 0 && strings.EqualFold(file[cut:], extension) {
			file = file[:cut]
		}
	}
	name := []rune(strings.Join(strings.FieldsFunc(file, unicode.IsControl), " "))
	if strings.TrimSpace(string(name)) == "" {
		return "suite"
	}
	return string(name[:min(len(name), maxNameLength)])
}

// nameEvaluators names the unnamed after their types: contains, contains_2 and so on.
func nameEvaluators(evaluators []Evaluator) {
	taken := map[string]bool{}
	for _, e := range evaluators {
		taken[e.Name] = true
	}
	tried := map[string]int{}
	for i := range evaluators {
		e := &evaluators[i]
		if e.Name != "" {
			continue
		}
		for e.Name = e.Type; taken[e.Name]; {
			tried[e.Type]++
			e.Name = fmt.Sprintf("%s_%d", e.Type, tried[e.Type]+1)
		}
		taken[e.Name] = true
	}
}
