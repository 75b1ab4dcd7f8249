package cloudwatchtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
)

// evaluate knows two shapes of query: records whose text matches an expression, and the sessions seen last.
// A slash ends an expression unless it is escaped, as in the service's language.
func evaluate(text string, records []record) ([][]cell, error) {
	matching := regexp.MustCompile(`^fields @message \| filter @message like /((?:[^/\\]|\\.)*)/ \| sort @timestamp asc$`)
	sessions := regexp.MustCompile(`^fields coalesce\(attributes\.([\w.]+), attributes\.([\w.]+)\) as (\w+) \| filter ispresent\(\w+\)` +
		` \| stats max\(@timestamp\) as \w+ by \w+ \| sort \w+ desc$`)
	slices.SortStableFunc(records, func(a, b record) int { return a.at.Compare(b.at) })
	var rows [][]cell
	if match := matching.FindStringSubmatch(text); match != nil {
		pattern, err := regexp.Compile(match[1])
		if err != nil {
			return nil, err
		}
		for i, r := range records {
			if pattern.MatchString(r.message) {
				rows = append(rows, []cell{{"@message", r.message}, {"@ptr", fmt.Sprint(i)}})
			}
		}
		return rows, nil
	}
	match := sessions.FindStringSubmatch(text)
	if match == nil {
		return nil, fmt.Errorf("cannot parse %q", text)
	}
	seen := map[string]bool{"": true}
	for _, r := range slices.Backward(records) {
		var parsed struct{ Attributes map[string]any }
		if json.Unmarshal([]byte(r.message), &parsed) != nil {
			continue
		}
		if id, _ := cmp.Or(parsed.Attributes[match[1]], parsed.Attributes[match[2]]).(string); !seen[id] {
			seen[id] = true
			rows = append(rows, []cell{{match[3], id}})
		}
	}
	return rows, nil
}
