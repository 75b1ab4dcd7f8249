// Package sns publishes messages to an SNS topic.
package sns

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsarn "github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"evalgate/pkg/internal/kit/awscall"
)

type api struct {
	Publish awscall.Operation[sns.PublishInput, sns.PublishOutput, sns.Options]
}

// Topic implements notify.Topic.
type Topic struct {
	api api
	arn string
}

// New makes no call. The topic may be in any Region.
func New(cfg aws.Config, arn string) *Topic {
	if topic, err := awsarn.Parse(arn); err == nil {
		cfg.Region = topic.Region
	}
	return &Topic{api{sns.NewFromConfig(awscall.Persistent(cfg)).Publish}, arn}
}

// Publish cuts the subject to the 99 characters that SNS takes.
func (t *Topic) Publish(ctx context.Context, subject, text string, attributes map[string]string) error {
	in := &sns.PublishInput{
		TopicArn: &t.arn, Subject: new(fmt.Sprintf("%.99s", subject)), Message: &text, MessageAttributes: map[string]types.MessageAttributeValue{},
	}
	for name, value := range attributes {
		in.MessageAttributes[name] = types.MessageAttributeValue{DataType: new("String"), StringValue: &value}
	}
	if _, err := t.api.Publish(ctx, in); err != nil {
		return fmt.Errorf("publish to %s: %w", t.arn, err)
	}
	return nil
}
