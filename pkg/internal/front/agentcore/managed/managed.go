// Package managed copies scenarios from and to the datasets of the managed AgentCore service.
package managed

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	control "github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol/types"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/front/agentcore"
	"evalgate/pkg/internal/kit/retry"
)

// patience is how long the service may stay busy with one write.
const patience = 10 * time.Minute

// Service is AgentCore's control plane in one account and region.
type Service struct {
	api    api
	region string
}

// New makes no call.
func New(cfg aws.Config) (*Service, error) {
	if cfg.Region == "" {
		return nil, fault.New(fault.Invalid, "no AWS region is set; use --region or AWS_REGION")
	}
	return &Service{newAPI(control.NewFromConfig(cfg)), cfg.Region}, nil
}

// Remote is a version or the draft of a managed dataset.
type Remote struct {
	ID   string
	Spec dataset.Spec
	Name string
	// Items are under the service's ids, which may differ from their scenario_id.
	Items []dataset.Item
}

// Pull reads a version, or agentcore.Draft, of the dataset with this name, id or ARN.
func (s *Service) Pull(ctx context.Context, source, version string) (Remote, error) {
	id, err := s.find(ctx, source)
	if err == nil && id == "" {
		err = fault.New(fault.NotFound, "AgentCore has no dataset %q in %s; check the region and the account", source, s.region)
	}
	if err != nil {
		return Remote{}, err
	}
	return s.read(ctx, id, version)
}

// find returns the id of the dataset with this name, id or ARN, or nothing if there is none.
func (s *Service) find(ctx context.Context, source string) (string, error) {
	if id, ok := agentcore.IDOfARN(source); ok {
		return id, nil
	}
	if !agentcore.IsName(source) { // as no id is, with its hyphen
		_, err := s.api.GetDataset(ctx, &control.GetDatasetInput{DatasetId: &source})
		if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
			return "", nil
		}
		return source, explain(err)
	}
	for pages := control.NewListDatasetsPaginator(s.api, &control.ListDatasetsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return "", explain(err)
		}
		for _, d := range page.Datasets {
			if aws.ToString(d.DatasetName) == source {
				return aws.ToString(d.DatasetId), nil
			}
		}
	}
	return "", nil
}

func (s *Service) read(ctx context.Context, id, version string) (Remote, error) {
	d, err := s.settled(ctx, id, version)
	if err != nil {
		return Remote{}, err
	}
	remote := Remote{ID: id, Name: aws.ToString(d.DatasetName), Spec: dataset.Spec{Description: aws.ToString(d.Description), Tags: d.Tags}}
	in := &control.ListDatasetExamplesInput{DatasetId: &id, DatasetVersion: &version, MaxResults: aws.Int32(agentcore.MaxExamples)}
	for pages := control.NewListDatasetExamplesPaginator(s.api, in); pages.HasMorePages(); {
		var wire recorder
		var page struct{ Examples []json.RawMessage }
		if _, err = pages.NextPage(ctx, wire.attach); err == nil {
			err = json.Unmarshal(wire.body, &page)
		}
		if err != nil {
			return remote, explain(err)
		}
		for _, example := range page.Examples {
			remote.Items = append(remote.Items, agentcore.Item(example))
		}
	}
	if want := int(aws.ToInt64(d.ExampleCount)); version == agentcore.Draft && len(remote.Items) != want {
		return remote, fault.New(fault.Unavailable, "AgentCore listed %d examples of %d, so its draft is being changed; try again", len(remote.Items), want)
	}
	return remote, nil
}

// recorder keeps an answer as it was written, since the SDK's documents lose the order of keys.
type recorder struct {
	next control.HTTPClient
	body []byte
}

func (r *recorder) attach(o *control.Options) { r.next, o.HTTPClient = o.HTTPClient, r }

func (r *recorder) Do(request *http.Request) (*http.Response, error) {
	response, err := r.next.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if r.body, err = io.ReadAll(response.Body); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(r.body))
	return response, nil
}

// settled waits until no write is under way. A draft whose last write failed may be partly changed, and is refused.
func (s *Service) settled(ctx context.Context, id, version string) (*control.GetDatasetOutput, error) {
	for start := time.Now(); ; {
		d, err := s.api.GetDataset(ctx, &control.GetDatasetInput{DatasetId: &id, DatasetVersion: &version})
		switch {
		case err != nil:
			return nil, explain(err)
		case d.Status == types.DatasetStatusActive || version != agentcore.Draft:
			return d, nil
		case d.Status != types.DatasetStatusCreating && d.Status != types.DatasetStatusUpdating:
			return nil, fault.New(fault.Conflict, "AgentCore's dataset %s is %s (%s); repair or delete it there", id, d.Status, aws.ToString(d.FailureReason))
		case time.Since(start) > patience:
			return nil, fault.New(fault.Unavailable, "AgentCore's dataset %s is still %s after %s; try again later", id, d.Status, patience)
		}
		if err := retry.Sleep(ctx, min(20*time.Millisecond+time.Since(start)/2, 5*time.Second)); err != nil {
			return nil, err
		}
	}
}

func explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok && answer.HTTPStatusCode()/100 == 4 {
		return fault.New(fault.CodeFor(answer.HTTPStatusCode()), "AgentCore refused: %w", answer.Err)
	}
	return fault.New(fault.Unavailable, "could not reach AgentCore; check your AWS credentials and region (%w)", err)
}
