package dynamo

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/kit/retry"
	"evalgate/pkg/internal/store"
)

// contentionTries bounds the retries that the SDK does not make: about five seconds of them.
const contentionTries = 16

// Commit implements store.Records.
func (r *Records) Commit(ctx context.Context, writes ...store.Write) error {
	// The token lets DynamoDB recognise a transaction whose answer was lost, if the rest is the same too.
	token, actions := store.NewID(), make([]types.TransactWriteItem, len(writes))
	for i, w := range writes {
		actions[i] = r.action(w)
	}
	return retry.Contention(contentionTries).Do(ctx, func() (bool, error) {
		err := r.send(ctx, token, actions)
		cancelled, _ := errors.AsType[*types.TransactionCanceledException](err)
		switch {
		case is[*types.ConditionalCheckFailedException](err), cancelledFor(cancelled, "ConditionalCheckFailed"):
			return false, store.ErrConflict
		case cancelledFor(cancelled, "TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"):
			token = store.NewID()
		case is[*types.TransactionConflictException](err), is[*types.TransactionInProgressException](err):
		default:
			return false, awscall.Explain("DynamoDB", err)
		}
		return true, fault.New(fault.Unavailable, "too many others are writing the same record; try again")
	})
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func cancelledFor(cancelled *types.TransactionCanceledException, codes ...string) bool {
	return cancelled != nil && slices.ContainsFunc(cancelled.CancellationReasons, func(reason types.CancellationReason) bool {
		return slices.Contains(codes, aws.ToString(reason.Code))
	})
}

// send makes a lone write by itself, which costs half as much as in a transaction.
func (r *Records) send(ctx context.Context, token string, actions []types.TransactWriteItem) (err error) {
	switch {
	case len(actions) != 1:
		_, err = r.api.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: actions, ClientRequestToken: &token})
	case actions[0].Delete != nil:
		d := actions[0].Delete
		_, err = r.api.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: d.TableName, Key: d.Key, ConditionExpression: d.ConditionExpression, ExpressionAttributeValues: d.ExpressionAttributeValues,
		})
	default:
		p := actions[0].Put
		_, err = r.api.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: p.TableName, Item: p.Item, ConditionExpression: p.ConditionExpression, ExpressionAttributeValues: p.ExpressionAttributeValues,
		})
	}
	return err
}

func (r *Records) action(w store.Write) types.TransactWriteItem {
	table, it := new(r.tables[w.Key.Table]), keyOf(w.Key)
	condition, values := expectation(w.Expect)
	if w.Delete {
		return types.TransactWriteItem{Delete: &types.Delete{TableName: table, Key: it, ConditionExpression: condition, ExpressionAttributeValues: values}}
	}
	it["tag"] = text(w.Tag)
	if len(w.Data) > 0 {
		it["payload"] = &types.AttributeValueMemberB{Value: w.Data}
	}
	if !w.Expires.IsZero() {
		it["expires"] = number(w.Expires.Unix())
	}
	return types.TransactWriteItem{Put: &types.Put{TableName: table, Item: it, ConditionExpression: condition, ExpressionAttributeValues: values}}
}

// expectation is the condition for a Write's Expect, under which an expired item counts as absent.
func expectation(tag string) (*string, item) {
	now := number(time.Now().Unix())
	switch tag {
	case store.AnyTag:
		return nil, nil
	case "":
		return new("attribute_not_exists(pk) OR expires <= :now"), item{":now": now}
	}
	return new("tag = :tag AND (attribute_not_exists(expires) OR expires > :now)"), item{":tag": text(tag), ":now": now}
}
