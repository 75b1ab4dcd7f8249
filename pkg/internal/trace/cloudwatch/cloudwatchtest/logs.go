// Package cloudwatchtest is a stand-in for CloudWatch Logs Insights, for the real SDK client to call.
package cloudwatchtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// TargetPrefix starts the X-Amz-Target header of every request to CloudWatch Logs.
const TargetPrefix = "Logs_20140328."

// Logs is an http.Handler that answers StartQuery, GetQueryResults and StopQuery. The zero value has no log groups.
// As the service does, it answers a query's first poll with Running and only some of the rows.
type Logs struct {
	// PageSize is the most rows in one answer. Zero means the service's 10,000.
	PageSize int
	// Now, unless nil, is the clock by which an account's rates are enforced, and what queries read is measured.
	Now func() time.Time

	mu       sync.Mutex
	groups   map[string][]record
	queries  []*query
	refusals map[string]string
	calls    map[string][]time.Time
	usage    Usage
}

// Usage is what an account is billed and throttled by.
type Usage struct {
	// Read sums the windows of the queries, up to the time at which each was made.
	Read               time.Duration
	Queries, Throttled int
}

// Usage returns that so far. It needs Now.
func (l *Logs) Usage() Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.usage
}

// throttles allows each operation ten calls in any second.
func (l *Logs) throttles(operation string) bool {
	if l.Now == nil {
		return false
	}
	if l.calls == nil {
		l.calls = map[string][]time.Time{}
	}
	now := l.Now()
	l.calls[operation] = slices.DeleteFunc(l.calls[operation], func(at time.Time) bool { return now.Sub(at) >= time.Second })
	if len(l.calls[operation]) >= 10 {
		l.usage.Throttled++
		return true
	}
	l.calls[operation] = append(l.calls[operation], now)
	return false
}

type record struct {
	at      time.Time
	message string
}

type query struct {
	text    string
	rows    [][]cell
	matched int
	polled  bool
}

type cell struct {
	Field string `json:"field"`
	Value string `json:"value"`
}

// Put adds records with a timestamp to a log group, and creates the group.
func (l *Logs) Put(group string, at time.Time, records ...json.RawMessage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.groups == nil {
		l.groups = map[string][]record{}
	}
	all := l.groups[group]
	for _, message := range records {
		all = append(all, record{at, string(message)})
	}
	l.groups[group] = all
}

// Refuse makes an operation fail with an error code, such as AccessDeniedException, until it is called with "".
func (l *Logs) Refuse(operation, code string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusals == nil {
		l.refusals = map[string]string{}
	}
	l.refusals[operation] = code
}

// Queries returns the text of every query that was started.
func (l *Logs) Queries() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var texts []string
	for _, q := range l.queries {
		texts = append(texts, q.text)
	}
	return texts
}

type request struct {
	LogGroupName        string
	LogGroupNames       []string
	LogGroupIdentifiers []string
	QueryString         string
	StartTime, EndTime  int64
	Limit               *int
	QueryID             string
	NextToken           string
}

type answer struct {
	Code       string         `json:"__type,omitempty"`
	Message    string         `json:"message,omitempty"`
	QueryID    string         `json:"queryId,omitempty"`
	Status     string         `json:"status,omitempty"`
	Results    [][]cell       `json:"results,omitempty"`
	NextToken  string         `json:"nextToken,omitempty"`
	Statistics map[string]int `json:"statistics,omitempty"`
}

func refuse(code, format string, args ...any) answer {
	return answer{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (l *Logs) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var in request
	var out answer
	switch operation := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), TargetPrefix); {
	case !strings.Contains(r.Header.Get("Authorization"), "/logs/aws4_request"):
		out = refuse("MissingAuthenticationTokenException", "the request is not signed for logs")
	case json.NewDecoder(r.Body).Decode(&in) != nil:
		out = refuse("SerializationException", "the body is not the operation's JSON")
	case l.refusals[operation] != "":
		out = refuse(l.refusals[operation], "refused logs:%s", operation)
	case l.throttles(operation):
		out = refuse("ThrottlingException", "Rate exceeded")
	case operation == "StartQuery":
		out = l.start(in)
	case operation == "GetQueryResults":
		out = l.results(in)
	case operation != "StopQuery":
		out = refuse("UnknownOperationException", "no operation %q", operation)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	if out.Code != "" {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(w).Encode(out) // the client has gone
}

func (l *Logs) start(in request) answer {
	forms := [][]string{strings.Fields(in.LogGroupName), in.LogGroupNames, in.LogGroupIdentifiers}
	forms = slices.DeleteFunc(forms, func(names []string) bool { return len(names) == 0 })
	limit := 10_000
	if in.Limit != nil {
		limit = *in.Limit
	}
	switch {
	case len(forms) != 1 || len(forms[0]) > 50:
		return refuse("InvalidParameterException", "name 1 to 50 log groups, in exactly one parameter")
	case len(in.QueryString) > 10_000:
		return refuse("InvalidParameterException", "queryString is longer than 10000")
	case limit < 1 || limit > 100_000:
		return refuse("InvalidParameterException", "limit is not from 1 to 100000")
	case in.StartTime < 0 || in.EndTime < in.StartTime:
		return refuse("InvalidParameterException", "end time is before start time")
	}
	var records []record
	for _, name := range forms[0] {
		if strings.Contains(name, "*") {
			return refuse("InvalidParameterException", "%q is not a log group identifier", name)
		}
		if _, short, isARN := strings.Cut(name, ":log-group:"); isARN {
			name = short
		}
		group, ok := l.groups[name]
		if !ok {
			return refuse("ResourceNotFoundException", "log group %s does not exist", name)
		}
		for _, r := range group {
			if second := r.at.Unix(); in.StartTime <= second && second <= in.EndTime {
				records = append(records, r)
			}
		}
	}
	rows, err := evaluate(in.QueryString, records)
	if err != nil {
		return refuse("MalformedQueryException", "%v", err)
	}
	l.queries = append(l.queries, &query{text: in.QueryString, rows: rows[:min(limit, len(rows))], matched: len(rows)})
	if l.usage.Queries++; l.Now != nil {
		l.usage.Read += time.Duration(min(in.EndTime, l.Now().Unix())-in.StartTime) * time.Second
	}
	return answer{QueryID: strconv.Itoa(len(l.queries))}
}

func (l *Logs) results(in request) answer {
	n, _ := strconv.Atoi(in.QueryID)
	if n < 1 || n > len(l.queries) {
		return refuse("ResourceNotFoundException", "no query %q", in.QueryID)
	}
	q, size := l.queries[n-1], l.PageSize
	if size == 0 {
		size = 10_000
	}
	if !q.polled {
		q.polled = true
		return answer{Status: "Running", Results: q.rows[:min(size, len(q.rows)/2)]}
	}
	from, _ := strconv.Atoi(in.NextToken)
	if from < 0 || from > len(q.rows) {
		return refuse("InvalidParameterException", "bad nextToken")
	}
	out := answer{Status: "Complete", Results: q.rows[from:min(from+size, len(q.rows))], Statistics: map[string]int{"recordsMatched": q.matched}}
	if from+size < len(q.rows) {
		out.NextToken = strconv.Itoa(from + size)
	}
	return out
}
