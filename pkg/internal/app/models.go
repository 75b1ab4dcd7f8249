package app

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/secret"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/model/bedrock"
	"evalgate/pkg/internal/model/openai"
)

type loadAWS = func(context.Context) (aws.Config, error)

// provider is a way to reach models, and the settings that choose it.
type provider struct {
	serves func(eval.Model) bool
	open   func(context.Context, eval.Model, loadAWS) (model.Provider, error)
}

// providers has a row for each. The first that serves a model is used, and the last serves any.
var providers = []provider{
	{func(m eval.Model) bool { return m.URL != "" }, openOpenAI},
	{func(eval.Model) bool { return true }, openBedrock},
}

// connectModels connects to each model's provider. load is called only for one that needs AWS.
func connectModels(load loadAWS) model.Connect {
	explained := func(ctx context.Context) (aws.Config, error) {
		if load == nil {
			return aws.Config{}, fault.New(fault.Unsupported, "the model needs AWS, and this service has no AWS configuration")
		}
		config, err := load(ctx)
		if err != nil {
			return config, fault.New(fault.Unavailable, "load the AWS configuration: %w", err)
		}
		return config, nil
	}
	return func(ctx context.Context, m eval.Model) (*model.Client, error) {
		row := providers[slices.IndexFunc(providers, func(p provider) bool { return p.serves(m) })]
		opened, err := row.open(ctx, m, explained)
		if err != nil {
			return nil, err
		}
		return &model.Client{Provider: opened}, nil
	}
}

func openOpenAI(ctx context.Context, m eval.Model, load loadAWS) (model.Provider, error) {
	key, err := secret.Read(ctx, "the secret of model "+m.Model, m.Secret, load)
	if err != nil {
		return nil, err
	}
	return openai.New(m, key)
}

func openBedrock(ctx context.Context, _ eval.Model, load loadAWS) (model.Provider, error) {
	config, err := load(ctx)
	if err != nil {
		return nil, err
	}
	return bedrock.New(config), nil
}
