// Package storetest runs DynamoDB and S3 in process, behind real SDK clients. Its tests are the store's contract.
package storetest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	minidyn "github.com/truora/minidyn/server"

	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/store/dynamo"
	"evalgate/pkg/internal/store/s3"
	"evalgate/pkg/internal/tests/testenv"
)

// Bucket is the fake's one bucket. Its tables are named as store.Tables are.
const Bucket = "evalgate"

// Config points the test's AWS environment at a loopback endpoint, and loads it.
func Config(t testing.TB, endpoint string) aws.Config {
	t.Helper()
	testenv.SealAWS(t, endpoint)
	cfg, err := config.LoadDefaultConfig(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// AWS starts the fakes, and points the test's AWS environment at them. Every request passes through wrap,
// unless that is nil, which may inject faults or play other services.
func AWS(t testing.TB, wrap func(http.Handler) http.Handler) store.Store {
	t.Helper()
	objects := s3mem.New()
	if err := objects.CreateBucket(Bucket); err != nil {
		t.Fatal(err)
	}
	tables, bucket := minidyn.NewServer(), gofakes3.New(objects).Server()
	var serial sync.Mutex
	var fakes http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Header.Get("X-Amz-Target"), "DynamoDB") {
			bucket.ServeHTTP(w, r)
			return
		}
		serial.Lock()
		defer serial.Unlock()
		tables.ServeHTTP(w, r)
	})
	setup := httptest.NewServer(fakes)
	defer setup.Close()
	names := createTables(t, Config(t, setup.URL))

	if wrap != nil {
		fakes = wrap(fakes)
	}
	server := httptest.NewServer(fakes)
	t.Cleanup(server.Close)
	cfg := Config(t, server.URL)
	blobs := s3.New(cfg, Bucket)
	return store.Store{Records: dynamo.New(cfg, names), Blobs: blobs, Shredder: blobs}
}

func createTables(t testing.TB, cfg aws.Config) map[store.Table]string {
	names := map[store.Table]string{}
	for _, table := range store.Tables {
		names[table] = string(table)
		_, err := dynamodb.NewFromConfig(cfg).CreateTable(t.Context(), &dynamodb.CreateTableInput{
			TableName: new(string(table)), BillingMode: types.BillingModePayPerRequest,
			KeySchema: []types.KeySchemaElement{{AttributeName: new("pk"), KeyType: types.KeyTypeHash}, {AttributeName: new("sk"), KeyType: types.KeyTypeRange}},
			AttributeDefinitions: []types.AttributeDefinition{
				{AttributeName: new("pk"), AttributeType: types.ScalarAttributeTypeS}, {AttributeName: new("sk"), AttributeType: types.ScalarAttributeTypeS},
			},
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return names
}
