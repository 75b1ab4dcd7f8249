package cloudwatch

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/trace"
)

// queryTimeout bounds one query, so that a worker gets to store its state.
const queryTimeout = 90 * time.Second

// run starts one query and reads every page of its answer.
func (l *Logs) run(ctx context.Context, in trace.Window, s search, each func(string)) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	groups := make([]string, len(in.LogGroups))
	for i, group := range in.LogGroups {
		groups[i] = strings.TrimSuffix(group, ":*") // as the console writes an ARN
	}
	s.await(ctx)
	started, err := l.api.StartQuery(ctx, &cloudwatchlogs.StartQueryInput{
		LogGroupIdentifiers: groups,
		QueryString:         &s.text,
		StartTime:           aws.Int64(max(0, in.From.Unix())),
		EndTime:             aws.Int64(in.To.Unix() + 1),
		Limit:               aws.Int32(int32(s.limit)),
	})
	if err != nil {
		return 0, explain(err, "StartQuery", groups)
	}
	request := &cloudwatchlogs.GetQueryResultsInput{QueryId: started.QueryId}
	rows := 0
	for pause := 50 * time.Millisecond; ; {
		s.await(ctx)
		page, err := l.api.GetQueryResults(ctx, request)
		if err != nil {
			l.abandon(ctx, started.QueryId)
			return 0, explain(err, "GetQueryResults", groups)
		}
		switch page.Status {
		case types.QueryStatusScheduled, types.QueryStatusRunning: // its rows so far are partial
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
			pause = min(3*pause, 3*time.Second)
			continue
		case types.QueryStatusComplete:
			if s.whole && page.Statistics != nil && int(page.Statistics.RecordsMatched) >= s.limit {
				return int(page.Statistics.RecordsMatched), nil
			}
		default:
			return 0, fault.New(fault.Unavailable, "a CloudWatch Logs query ended as %s; try again", page.Status)
		}
		for _, row := range page.Results {
			rows++
			for _, cell := range row {
				if aws.ToString(cell.Field) == s.field {
					each(aws.ToString(cell.Value))
				}
			}
		}
		if request.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return rows, nil
		}
	}
}

// abandon frees the query's place among the 100 that an account may run at once.
func (l *Logs) abandon(ctx context.Context, id *string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_, _ = l.api.StopQuery(ctx, &cloudwatchlogs.StopQueryInput{QueryId: id}) // it ends by itself within an hour
}

type serviceError interface {
	error
	ErrorCode() string
	ErrorMessage() string
}

func explain(err error, operation string, groups []string) error {
	where := strings.Join(groups, ", ")
	refusal, ok := errors.AsType[serviceError](err)
	if !ok {
		return fault.New(fault.Unavailable, "cannot reach CloudWatch Logs: %w", err)
	}
	switch message := refusal.ErrorMessage(); refusal.ErrorCode() {
	case "AccessDeniedException", "AccessDenied":
		return fault.New(fault.Forbidden, "reading spans from %s was denied; allow logs:%s (%s)", where, operation, message)
	case "UnrecognizedClientException", "ExpiredTokenException", "InvalidSignatureException":
		return fault.New(fault.Forbidden, "CloudWatch Logs refused the AWS credentials; renew them (%s)", message)
	case "ResourceNotFoundException":
		if operation == "StartQuery" {
			return fault.New(fault.NotFound, "no log group %s in this account and region; check the name and AWS_REGION", where)
		}
	case "MalformedQueryException", "InvalidParameterException", "ValidationException":
		// The same code refuses a window in which the group did not exist.
		if strings.Contains(message, "creation time") {
			return fault.New(fault.NotFound, "log group %s holds nothing of that time (%s)", where, message)
		}
		return fault.New(fault.Invalid, "CloudWatch Logs refused a query of %s: %s", where, message)
	}
	return fault.New(fault.Unavailable, "CloudWatch Logs could not answer: %s: %s", refusal.ErrorCode(), refusal.ErrorMessage())
}
