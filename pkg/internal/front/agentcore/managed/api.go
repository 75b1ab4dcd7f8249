package managed

import (
	"context"

	control "github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol"

	"evalgate/pkg/internal/kit/awscall"
)

type api struct {
	GetDataset            awscall.Operation[control.GetDatasetInput, control.GetDatasetOutput, control.Options]
	CreateDataset         awscall.Operation[control.CreateDatasetInput, control.CreateDatasetOutput, control.Options]
	CreateDatasetVersion  awscall.Operation[control.CreateDatasetVersionInput, control.CreateDatasetVersionOutput, control.Options]
	AddDatasetExamples    awscall.Operation[control.AddDatasetExamplesInput, control.AddDatasetExamplesOutput, control.Options]
	UpdateDatasetExamples awscall.Operation[control.UpdateDatasetExamplesInput, control.UpdateDatasetExamplesOutput, control.Options]
	DeleteDatasetExamples awscall.Operation[control.DeleteDatasetExamplesInput, control.DeleteDatasetExamplesOutput, control.Options]
	listDatasets          awscall.Operation[control.ListDatasetsInput, control.ListDatasetsOutput, control.Options]
	listExamples          awscall.Operation[control.ListDatasetExamplesInput, control.ListDatasetExamplesOutput, control.Options]
}

func newAPI(c *control.Client) api {
	return api{
		c.GetDataset, c.CreateDataset, c.CreateDatasetVersion,
		c.AddDatasetExamples, c.UpdateDatasetExamples, c.DeleteDatasetExamples,
		c.ListDatasets, c.ListDatasetExamples,
	}
}

// ListDatasets is a method for the SDK's paginator.
func (a api) ListDatasets(ctx context.Context, in *control.ListDatasetsInput, options ...func(*control.Options)) (*control.ListDatasetsOutput, error) {
	return a.listDatasets(ctx, in, options...)
}

// ListDatasetExamples is a method for the SDK's paginator.
func (a api) ListDatasetExamples(
	ctx context.Context, in *control.ListDatasetExamplesInput, options ...func(*control.Options),
) (*control.ListDatasetExamplesOutput, error) {
	return a.listExamples(ctx, in, options...)
}
