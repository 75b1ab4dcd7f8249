// Package dynamo keeps records in DynamoDB.
package dynamo

import (
	"context"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"evalgate/pkg/internal/kit/awscall"
	"evalgate/pkg/internal/store"
)

type api struct {
	GetItem            awscall.Operation[dynamodb.GetItemInput, dynamodb.GetItemOutput, dynamodb.Options]
	Query              awscall.Operation[dynamodb.QueryInput, dynamodb.QueryOutput, dynamodb.Options]
	PutItem            awscall.Operation[dynamodb.PutItemInput, dynamodb.PutItemOutput, dynamodb.Options]
	DeleteItem         awscall.Operation[dynamodb.DeleteItemInput, dynamodb.DeleteItemOutput, dynamodb.Options]
	TransactWriteItems awscall.Operation[dynamodb.TransactWriteItemsInput, dynamodb.TransactWriteItemsOutput, dynamodb.Options]
}

// Records implements store.Records. An item has pk, sk, tag, payload and perhaps expires, in seconds.
type Records struct {
	api    api
	tables map[store.Table]string
}

// New takes each table's name in DynamoDB.
func New(cfg aws.Config, tables map[store.Table]string) *Records {
	client := dynamodb.NewFromConfig(awscall.Persistent(cfg))
	return &Records{api{client.GetItem, client.Query, client.PutItem, client.DeleteItem, client.TransactWriteItems}, tables}
}

type item = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func keyOf(key store.Key) item { return item{"pk": text(key.Partition), "sk": text(key.Sort)} }

// storable reports whether DynamoDB takes a sort key. Those that come from callers may be anything.
func storable(sort string) bool { return len(sort) <= 1024 && utf8.ValidString(sort) }

// decode reports false for an expired item, which DynamoDB may keep for days.
func decode(table store.Table, partition string, it item) (record store.Record, live bool) {
	record.Key = store.Key{Table: table, Partition: partition}
	if sort, ok := it["sk"].(*types.AttributeValueMemberS); ok {
		record.Key.Sort = sort.Value
	}
	if tag, ok := it["tag"].(*types.AttributeValueMemberS); ok {
		record.Tag, live = tag.Value, true
	}
	if payload, ok := it["payload"].(*types.AttributeValueMemberB); ok {
		record.Data = payload.Value
	}
	if expires, ok := it["expires"].(*types.AttributeValueMemberN); ok {
		at, err := strconv.ParseInt(expires.Value, 10, 64)
		live = live && err == nil && at > time.Now().Unix()
	}
	return record, live
}

// Get implements store.Records.
func (r *Records) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if key.Sort == "" || !storable(key.Sort) {
		return store.Record{}, store.ErrNotFound
	}
	out, err := r.api.GetItem(ctx, &dynamodb.GetItemInput{TableName: new(r.tables[key.Table]), Key: keyOf(key), ConsistentRead: new(true)})
	if err != nil {
		return store.Record{}, awscall.Explain("DynamoDB", err)
	}
	if record, live := decode(key.Table, key.Partition, out.Item); live {
		return record, nil
	}
	return store.Record{}, store.ErrNotFound
}

// List implements store.Records.
func (r *Records) List(ctx context.Context, q store.Query) ([]store.Record, error) {
	if !storable(q.After) || !storable(q.Prefix) {
		return nil, store.ErrBadToken
	}
	in, possible := keyRange(q)
	in.TableName, in.ConsistentRead, in.ScanIndexForward = new(r.tables[q.Table]), new(true), new(!q.Descending)
	// One more than is wanted, since the range includes q.After.
	in.Limit = new(int32(q.Limit + 1))
	var records []store.Record
	for more := possible; more; more = len(in.ExclusiveStartKey) > 0 {
		out, err := r.api.Query(ctx, in)
		if err != nil {
			return nil, awscall.Explain("DynamoDB", err)
		}
		for _, it := range out.Items {
			record, live := decode(q.Table, q.Partition, it)
			if !live || record.Key.Sort == q.After || !strings.HasPrefix(record.Key.Sort, q.Prefix) {
				continue
			}
			_, record.Expiring = it["expires"]
			if records = append(records, record); len(records) == q.Limit {
				return records, nil
			}
		}
		in.ExclusiveStartKey = out.LastEvaluatedKey
	}
	return records, nil
}

// keyRange returns a query of the closed range around what q selects, and whether that range can hold anything.
func keyRange(q store.Query) (*dynamodb.QueryInput, bool) {
	low, high := q.Prefix, ""
	if last, size := utf8.DecodeLastRuneInString(q.Prefix); size > 0 {
		high = q.Prefix[:len(q.Prefix)-size] + string(last+1)
	}
	if !q.Descending {
		low = max(low, q.After)
	} else if q.After != "" && (high == "" || q.After < high) {
		high = q.After
	}
	condition, values := "pk = :pk", item{":pk": text(q.Partition)}
	switch {
	case low != "" && high != "":
		condition, values[":low"], values[":high"] = condition+" AND sk BETWEEN :low AND :high", text(low), text(high)
	case low != "":
		condition, values[":low"] = condition+" AND sk >= :low", text(low)
	case high != "":
		condition, values[":high"] = condition+" AND sk <= :high", text(high)
	}
	return &dynamodb.QueryInput{KeyConditionExpression: &condition, ExpressionAttributeValues: values}, high == "" || low <= high
}
