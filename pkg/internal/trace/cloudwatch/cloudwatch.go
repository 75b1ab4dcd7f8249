// Package cloudwatch finds an agent's spans with CloudWatch Logs Insights.
package cloudwatch

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"golang.org/x/time/rate"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/trace"
)

// The service's limits on a query.
const (
	maxQueryLength = 10_000
	maxLogGroups   = 50
	maxRows        = 100_000
	maxIDLength    = 256
)

// callsPerSecond leaves room for others: an account has 10 a second each of StartQuery and GetQueryResults.
const callsPerSecond = 4

type api struct {
	StartQuery      awscall.Operation[cloudwatchlogs.StartQueryInput, cloudwatchlogs.StartQueryOutput, cloudwatchlogs.Options]
	GetQueryResults awscall.Operation[cloudwatchlogs.GetQueryResultsInput, cloudwatchlogs.GetQueryResultsOutput, cloudwatchlogs.Options]
	StopQuery       awscall.Operation[cloudwatchlogs.StopQueryInput, cloudwatchlogs.StopQueryOutput, cloudwatchlogs.Options]
}

// Logs implements trace.Logs. It is safe for concurrent use.
type Logs struct {
	api    api
	region string
	pace   *rate.Limiter
}

// New makes no call.
func New(config aws.Config) *Logs {
	client := cloudwatchlogs.NewFromConfig(config)
	return &Logs{api{client.StartQuery, client.GetQueryResults, client.StopQuery}, config.Region, rate.NewLimiter(callsPerSecond, callsPerSecond)}
}

// Records asks for as many ids at once as a query has room for. It matches the record's text, because
// Insights indexes only a record's first 200 fields and a model span can have more.
func (l *Logs) Records(ctx context.Context, in trace.Window, ids []string, each func(json.RawMessage)) error {
	return inQueries(ids, func(patterns []string) error { return l.records(ctx, in, patterns, each) })
}

// inQueries turns ids into expressions, and hands them to ask in groups that fit a query.
func inQueries(ids []string, ask func(patterns []string) error) error {
	patterns := make([]string, len(ids))
	for i, id := range ids {
		if !searchable(id) {
			return fault.New(fault.Invalid, "%q is not a session or trace id: those have 1 to %d characters and no quotes, backslashes or control characters", id, maxIDLength)
		}
		patterns[i] = strings.ReplaceAll(regexp.QuoteMeta(id), "/", `\/`)
	}
	for len(patterns) > 0 {
		n, length := 0, len(recordsQuery(nil))
		for ; n < len(patterns) && length+len(patterns[n])+1 <= maxQueryLength; n++ {
			length += len(patterns[n]) + 1
		}
		if err := ask(patterns[:n]); err != nil {
			return err
		}
		patterns = patterns[n:]
	}
	return nil
}

// searchable reports whether a record's JSON holds the id as it is, without escapes.
func searchable(id string) bool {
	return id != "" && len(id) <= maxIDLength && !strings.ContainsAny(id, `"\`) && !strings.ContainsFunc(id, unicode.IsControl)
}

func recordsQuery(patterns []string) string { return matching(`"(` + alternatives(patterns) + `)"`) }

func alternatives(patterns []string) string { return strings.Join(patterns, "|") }

func matching(expression string) string {
	return "fields @message | filter @message like /" + expression + "/ | sort @timestamp asc"
}

// records asks again in halves when the answer was cut off at the row limit.
func (l *Logs) records(ctx context.Context, in trace.Window, patterns []string, each func(json.RawMessage)) error {
	rows, err := l.query(ctx, in, search{text: recordsQuery(patterns), field: "@message", limit: maxRows},
		func(message string) { each(json.RawMessage(message)) })
	switch half := len(patterns) / 2; {
	case err != nil || rows < maxRows:
		return err
	case half == 0:
		return fault.New(fault.Invalid, "%s is in more than %d log records, the most that a query returns; use a shorter time window", patterns[0], maxRows)
	default:
		if err := l.records(ctx, in, patterns[:half], each); err != nil {
			return err
		}
		return l.records(ctx, in, patterns[half:], each)
	}
}

// Sessions returns the ids of up to limit sessions that have a span in the window, the latest first.
func (l *Logs) Sessions(ctx context.Context, in trace.Window, limit int) ([]string, error) {
	const text = "fields coalesce(attributes.session.id, attributes.gen_ai.conversation.id) as session | filter ispresent(session)" +
		" | stats max(@timestamp) as last_seen by session | sort last_seen desc"
	var ids []string
	seen := map[string]bool{}
	_, err := l.query(ctx, in, search{text: text, field: "session", limit: limit}, func(id string) {
		if searchable(id) && !seen[id] && len(ids) < limit {
			seen[id], ids = true, append(ids, id)
		}
	})
	return ids, err
}

// search is a query, the one field wanted of its rows, and how many rows.
type search struct {
	text, field string
	limit       int
	// pace, unless nil, spaces out the calls.
	pace *rate.Limiter
	// whole leaves an answer that was cut off unread, and counts the records that matched in place of its rows.
	whole bool
}

func (s search) await(ctx context.Context) {
	if s.pace != nil {
		_ = retry.Sleep(ctx, s.pace.Reserve().Delay()) // the call that follows reports that ctx has ended
	}
}

// query passes over groups that do not exist, as aws/spans need not, unless none does. It returns the number of rows.
func (l *Logs) query(ctx context.Context, in trace.Window, s search, each func(string)) (int, error) {
	switch {
	case len(in.LogGroups) == 0 || len(in.LogGroups) > maxLogGroups:
		return 0, fault.New(fault.Invalid, "name 1 to %d log groups to read spans from, not %d", maxLogGroups, len(in.LogGroups))
	case l.region == "":
		return 0, fault.New(fault.Invalid, "reading CloudWatch Logs needs a region; set AWS_REGION")
	}
	rows, err := l.run(ctx, in, s, each)
	if fault.CodeOf(err) != fault.NotFound || len(in.LogGroups) == 1 {
		return rows, err
	}
	for _, group := range in.LogGroups {
		n, groupErr := l.run(ctx, trace.Window{LogGroups: []string{group}, From: in.From, To: in.To}, s, each)
		if groupErr == nil {
			rows, err = max(rows, n), nil
		} else if fault.CodeOf(groupErr) != fault.NotFound {
			return 0, groupErr
		}
	}
	return rows, err
}
