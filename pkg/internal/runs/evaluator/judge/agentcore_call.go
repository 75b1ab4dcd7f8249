package judge

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcore"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcore/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcore/types"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/trace"
)

// evaluate makes one call. A nil target leaves it to the evaluator what to score.
func (e *managed) evaluate(
	ctx context.Context, t eval.Transcript, truth []reference, target types.EvaluationTarget,
) ([]types.EvaluationResultContent, error) {
	var spans types.EvaluationInputMemberSessionSpans
	for _, span := range trace.SessionSpans(t) {
		spans.Value = append(spans.Value, document.NewLazyDocument(awscall.Document(span)))
	}
	input := &bedrockagentcore.EvaluateInput{EvaluatorId: &e.id, EvaluationInput: &spans, EvaluationTarget: target}
	for _, r := range truth {
		if converted, ok := r.input(); ok {
			input.EvaluationReferenceInputs = append(input.EvaluationReferenceInputs, converted)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	out, err := e.send(ctx, input)
	if err != nil {
		return nil, refusal(e.spec.Evaluator, "bedrock-agentcore:Evaluate", err)
	}
	for _, result := range out.EvaluationResults {
		if strings.Contains(strings.ToLower(aws.ToString(result.ErrorCode)), "throttl") {
			return nil, fmt.Errorf("%s: %w", e.id, model.ErrThrottled)
		}
	}
	return out.EvaluationResults, nil
}

// input converts a reference, unless it holds nothing that Evaluate takes: its lists cannot be empty.
func (r reference) input() (converted types.EvaluationReferenceInput, ok bool) {
	where := types.SpanContext{SessionId: &r.Context.SpanContext.SessionID}
	if id := r.Context.SpanContext.TraceID; id != "" {
		where.TraceId = &id
	}
	converted.Context = &types.ContextMemberSpanContext{Value: where}
	if r.ExpectedResponse != nil {
		converted.ExpectedResponse = &types.EvaluationContentMemberText{Value: r.ExpectedResponse.Text}
	}
	for _, assertion := range r.Assertions {
		converted.Assertions = append(converted.Assertions, &types.EvaluationContentMemberText{Value: assertion.Text})
	}
	if r.ExpectedTrajectory != nil && len(r.ExpectedTrajectory.ToolNames) > 0 {
		converted.ExpectedTrajectory = &types.EvaluationExpectedTrajectory{ToolNames: r.ExpectedTrajectory.ToolNames}
	}
	return converted, converted.ExpectedResponse != nil || converted.Assertions != nil || converted.ExpectedTrajectory != nil
}

// targetOf names subjects of one level. The session needs no naming.
func targetOf(batch []subject) types.EvaluationTarget {
	var traces, spans []string
	for _, s := range batch {
		traces, spans = append(traces, s.traceID), append(spans, s.spanID)
	}
	switch {
	case spans[0] != "":
		return &types.EvaluationTargetMemberSpanIds{Value: spans}
	case traces[0] != "":
		return &types.EvaluationTargetMemberTraceIds{Value: traces}
	}
	return nil
}

// subjectOf returns what a result is about, without its name.
func subjectOf(r types.EvaluationResultContent) subject {
	if where, ok := r.Context.(*types.ContextMemberSpanContext); ok {
		return subject{traceID: aws.ToString(where.Value.TraceId), spanID: aws.ToString(where.Value.SpanId)}
	}
	return subject{}
}

func levelOf(r types.EvaluationResultContent) string {
	switch about := subjectOf(r); {
	case about.spanID != "":
		return toolCallLevel
	case about.traceID != "":
		return traceLevel
	}
	return sessionLevel
}

// owns reports whether a result is about the subject.
func (s subject) owns(r types.EvaluationResultContent) bool {
	about := subjectOf(r)
	if s.spanID != "" {
		return s.spanID == about.spanID
	}
	return s.traceID == about.traceID && about.spanID == ""
}
