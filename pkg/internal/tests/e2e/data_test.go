//go:build e2e

package e2e_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/access/iamtest"
	lt "evalgate/pkg/internal/local/localtest"
)

// pastTheAPI returns clients of the emulators themselves, and the stack's bucket.
func pastTheAPI(t *testing.T) (objects *s3.Client, tables *dynamodb.Client, bucket *string) {
	cfg := aws.Config{Region: "us-east-1", BaseEndpoint: new("http://" + stack.moto), Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", "")}
	objects = s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle, o.DisableLogOutputChecksumValidationSkipped = true, true })
	for _, b := range lt.Must(objects.ListBuckets(t.Context(), nil))(t).Buckets {
		if len(lt.Must(objects.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: b.Name, Prefix: new("data/")}))(t).Contents) > 0 {
			return objects, dynamodb.NewFromConfig(cfg), b.Name
		}
	}
	t.Fatal("no bucket holds a dataset")
	return nil, nil, nil
}

// keepVersions does what the template asks for, which moto's CloudFormation passes over.
func keepVersions(t *testing.T) {
	objects, _, bucket := pastTheAPI(t)
	enabled := &s3types.VersioningConfiguration{Status: s3types.BucketVersioningStatusEnabled}
	lt.Must(objects.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{Bucket: bucket, VersioningConfiguration: enabled}))(t)
}

// placesWith searches every version of every object, and every item of every table.
func placesWith(t *testing.T, text string) (places []string) {
	stack.storage.Lock()
	defer stack.storage.Unlock()
	ctx := t.Context()
	objects, tables, bucket := pastTheAPI(t)
	for pages := s3.NewListObjectVersionsPaginator(objects, &s3.ListObjectVersionsInput{Bucket: bucket}); pages.HasMorePages(); {
		for _, v := range lt.Must(pages.NextPage(ctx))(t).Versions {
			body := lt.Must(objects.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: v.Key, VersionId: v.VersionId}))(t).Body
			if lt.Holds(lt.Must(io.ReadAll(body))(t), text) {
				places = append(places, map[bool]string{true: "object ", false: "old version of "}[aws.ToBool(v.IsLatest)]+*v.Key)
			}
			body.Close()
		}
	}
	for _, table := range lt.Must(tables.ListTables(ctx, nil))(t).TableNames {
		for pages := dynamodb.NewScanPaginator(tables, &dynamodb.ScanInput{TableName: &table}); pages.HasMorePages(); {
			for _, item := range lt.Must(pages.NextPage(ctx))(t).Items {
				if payload, ok := item["payload"].(*types.AttributeValueMemberB); ok && lt.Holds(payload.Value, text) {
					places = append(places, "record in "+table)
				}
			}
		}
	}
	return places
}

func TestAnErasureLeavesNoVersionOfAnyObjectAndNeedsTheAdminRight(t *testing.T) {
	const secret = "Zyzzyva"
	u := newUser(t)
	stack.play(t, &agent{answer: func(_ *http.Request, prompt string) string { return "ok, " + prompt }}, "/web")
	u.publish("forgetting", 2, 1)
	keepVersions(t)
	u.must("dataset", "import", "forgetting", u.file("more.jsonl", `{"scenario_id":"jane","turns":[{"input":"I am %s"}]}`, secret))
	u.must("dataset", "publish", "forgetting")
	suite := u.suite("forgetting", "web")
	baseline := ask[eval.Run](u, 0, "eval", suite)
	u.must("run", "approve", baseline.ID)
	u.must("run", "export", baseline.ID)
	u.must("run", "overrule", baseline.ID, "2", "fail", "--note", secret+" complained")
	before := placesWith(t, secret)
	for _, kind := range []string{"object data/", "object runs/", "object tmp/", "old version of tmp/", "record in"} {
		if !slices.ContainsFunc(before, func(place string) bool { return strings.HasPrefix(place, kind) }) {
			t.Fatalf("even before the erasure, the search finds no %s", kind)
		}
	}

	erase := []string{"dataset", "erase", "forgetting", "--id", "jane", "--reason", "request 4711", "--yes"}
	for _, role := range []string{"editor", "approver"} {
		policy := ask[iamtest.Policy](u, 0, "policy", role, "forgetting")
		other := u.as(identity{name: session(role), policy: &policy})
		other.exits(2, "not authorized", erase...)
		other.exits(2, "not authorized", "run", "delete", baseline.ID, "--yes")
		other.exits(2, "not authorized", "backup", "--dataset", "forgetting", "-o", "backup")
	}
	policy := ask[iamtest.Policy](u, 0, "policy", "admin", "forgetting")
	admin := u.as(identity{name: session("admin"), policy: &policy})
	admin.must(erase...)
	if places := placesWith(t, secret); places != nil {
		t.Fatalf("the text is still in %q", places)
	}
	admin.must("dataset", "verify", "forgetting")
	if v := ask[[]dataset.Version](u, 0, "dataset", "versions", "forgetting")[0]; len(v.Erasures) != 1 || v.Erasures[0].Author != session("admin") {
		t.Errorf("the version is %+v", v)
	}
	next := ask[eval.Run](u, 0, "eval", suite, "--baseline", "approved")
	if child := ask[eval.Run](u, 0, "run", "rescore", baseline.ID); next.Comparison.Paired != 2 || next.Comparison.Unpaired.Count != 0 || child.Passed != 2 {
		t.Errorf("the comparison is %+v, and the rescore %+v", next.Comparison, child)
	}
	admin.exits(2, "baseline", "run", "delete", baseline.ID, "--yes")
	admin.must("run", "delete", next.ID, "--yes")
	u.exits(2, "no run", "run", "show", next.ID)
}

func TestAProjectMovesFromALaptopToTheStackAndBack(t *testing.T) {
	u := newUser(t)
	laptop := u.local()
	laptop.must("dataset", "create", "moving", "--key", "zip", "--from", u.file("rows.csv", "zip,input,reference_output,actual_output\n00420,Fee?,none,none\n"))
	laptop.must("media", "add", "moving", u.file("dot.gif", "GIF89a"))
	for range 3 {
		laptop.must("dataset", "publish", "moving")
	}
	laptop.must("dataset", "delete", "moving@2", "--yes")
	suite := u.file("moving.yaml", "dataset: moving\nagent: {recorded: actual_output}\nevaluators: [{type: equals}]\n")
	laptop.must("suite", "put", suite)
	first := ask[eval.Run](laptop, 0, "eval", suite)
	laptop.must("run", "approve", first.ID)
	laptop.must("backup", "-o", "laptop.backup")

	u.must("restore", "laptop.backup")
	u.exits(2, "never overwrites", "restore", "laptop.backup")
	second := ask[eval.Run](u, 0, "eval", suite, "--baseline", "approved")
	if second.Comparison == nil || second.Comparison.Baseline != first.ID || second.Digest != first.Digest {
		t.Fatalf("on the stack, the run is %+v", second)
	}
	u.exits(2, "already in the draft", "dataset", "import", "moving", "rows.csv") // whose upload the api function removes
	if b := ask[dataset.Backup](u, 0, "backup", "--dataset", "moving", "-o", "stack.backup"); b.Datasets[0].Runs != 2 || b.Datasets[0].Media != 1 {
		t.Errorf("the backup is %+v", b)
	}

	laptop.must("restore", "stack.backup", "--home", "second")
	for _, args := range [][]string{
		{"dataset", "versions", "moving", "--json"}, {"dataset", "export", "moving@1"}, {"dataset", "verify", "moving"},
		{"suite", "list", "moving", "--json"}, {"run", "show", first.ID, "--json"}, {"run", "attempts", first.ID, "--json"},
	} {
		if got, want := laptop.must(append(args, "--home", "second")...), laptop.must(args...); got != want {
			t.Errorf("%q gives %s, and gave %s", args, got, want)
		}
	}
	laptop.exits(0, second.ID, "run", "list", "--home", "second")
}
