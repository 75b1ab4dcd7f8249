package agentcore_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	control "github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol/types"

	"evalgate/pkg/internal/front/serve/servetest"
	"evalgate/pkg/internal/tests/clitest"
)

func sdk(s servetest.Server) *control.Client {
	return control.New(control.Options{
		Region: "eu-west-1", BaseEndpoint: &s.URL, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(cmp.Or(s.Token, "anyone"), "anything", ""),
	})
}

// must panics on an error, which fails the test at the line of the call.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }

func refused[E error](t *testing.T, err error, text string) {
	t.Helper()
	if e, ok := errors.AsType[E](err); !ok || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want a %T with %q", err, e, text)
	}
}

func scripted(id, input string) map[string]any {
	return map[string]any{"scenario_id": id, "turns": []any{map[string]any{"input": input}}}
}

func simulated(id string) map[string]any {
	return map[string]any{"scenario_id": id, "input": "Hi", "actor_profile": map[string]any{"context": "A buyer", "goal": "A refund"}}
}

func edit(id string, example map[string]any) map[string]any {
	example["exampleId"] = id
	return example
}

func documents(examples ...map[string]any) (all []document.Interface) {
	for _, example := range examples {
		all = append(all, document.NewLazyDocument(example))
	}
	return all
}

func inline(examples ...map[string]any) types.DataSourceType {
	return &types.DataSourceTypeMemberInlineExamples{Value: types.InlineExamplesSource{Examples: documents(examples...)}}
}

func create(t *testing.T, api *control.Client, name string, examples ...map[string]any) *string {
	return must(api.CreateDataset(t.Context(), &control.CreateDatasetInput{DatasetName: &name, Source: inline(examples...)})).DatasetId
}

func idsOf(examples []document.Interface) (ids []string) {
	for _, example := range examples {
		var fields map[string]any
		must(0, example.UnmarshalSmithyDocument(&fields))
		ids = append(ids, fmt.Sprint(fields["exampleId"]))
	}
	return ids
}

func TestADatasetsLife(t *testing.T) {
	servetest.BothWays(t, func(t *testing.T, s servetest.Server) {
		api, ctx := sdk(s), t.Context()
		created := must(api.CreateDataset(ctx, &control.CreateDatasetInput{
			DatasetName: new("support"), Source: inline(scripted("a", "one"), simulated("b")), Tags: map[string]string{"team": "pay", "old": "1"},
		}))
		id, arn := created.DatasetId, created.DatasetArn
		if created.Status != types.DatasetStatusCreating || time.Since(*created.CreatedAt).Abs() > time.Hour || *arn != "arn:aws:bedrock-agentcore:eu-west-1:000000000000:dataset/"+*id {
			t.Fatalf("created %s, %s at %s", *arn, created.Status, created.CreatedAt)
		}
		if v := must(api.CreateDatasetVersion(ctx, &control.CreateDatasetVersionInput{DatasetId: id})); *v.DatasetVersion != "1" {
			t.Errorf("published version %s", *v.DatasetVersion)
		}
		if d := must(api.GetDataset(ctx, &control.GetDatasetInput{DatasetId: id})); d.DraftStatus != types.DraftStatusUnmodified {
			t.Errorf("just after publishing, the draft is %s", d.DraftStatus)
		}

		added := must(api.AddDatasetExamples(ctx, &control.AddDatasetExamplesInput{DatasetId: id, Source: inline(scripted("c", "x"), scripted("d", "y"))}))
		updated := must(api.UpdateDatasetExamples(ctx, &control.UpdateDatasetExamplesInput{DatasetId: id, Examples: documents(edit("a", scripted("a", "two")))}))
		deleted := must(api.DeleteDatasetExamples(ctx, &control.DeleteDatasetExamplesInput{DatasetId: id, ExampleIds: []string{"b"}}))
		if !slices.Equal(added.ExampleIds, []string{"c", "d"}) || *added.AddedCount != 2 || *updated.UpdatedCount != 1 || *deleted.DeletedCount != 1 {
			t.Errorf("added %v, updated %d, deleted %d", added.ExampleIds, *updated.UpdatedCount, *deleted.DeletedCount)
		}
		must(api.UpdateDataset(ctx, &control.UpdateDatasetInput{DatasetId: id, Description: new("Refunds")}))
		must(api.TagResource(ctx, &control.TagResourceInput{ResourceArn: arn, Tags: map[string]string{"stage": "a b"}}))
		must(api.UntagResource(ctx, &control.UntagResourceInput{ResourceArn: arn, TagKeys: []string{"old", "never"}}))
		if tags := must(api.ListTagsForResource(ctx, &control.ListTagsForResourceInput{ResourceArn: arn})).Tags; !maps.Equal(tags, map[string]string{"team": "pay", "stage": "a b"}) {
			t.Errorf("tags %v", tags)
		}

		draft := must(api.GetDataset(ctx, &control.GetDatasetInput{DatasetId: id}))
		first := must(api.GetDataset(ctx, &control.GetDatasetInput{DatasetId: id, DatasetVersion: new("1")}))
		for want, d := range map[string]*control.GetDatasetOutput{"DRAFT ACTIVE MODIFIED 3 3 0 Refunds two": draft, "1 ACTIVE  2 1 1 Refunds one": first} {
			_, input, _ := strings.Cut(servetest.Do(t, "GET", *d.DownloadUrl, "").Body, `"input":"`)
			if got := fmt.Sprintf("%s %s %s %d %d %d %s %.3s", *d.DatasetVersion, d.Status, d.DraftStatus, *d.ExampleCount,
				*d.ExampleCountByField.Turns, *d.ExampleCountByField.ActorProfile, *d.Description, input); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		if exported := s.CLI.Must("dataset", "export", "support"); strings.Count(exported, "\n") != 3 || strings.Contains(exported, "exampleId") {
			t.Errorf("evalgate holds %s", exported)
		}

		must(api.DeleteDataset(ctx, &control.DeleteDatasetInput{DatasetId: id, DatasetVersion: new("1")}))
		refused[*types.ResourceNotFoundException](t, failure(api.GetDataset(ctx, &control.GetDatasetInput{DatasetId: id, DatasetVersion: new("1")})), "no version 1")
		if gone := must(api.DeleteDataset(ctx, &control.DeleteDatasetInput{DatasetId: id})); gone.Status != types.DatasetStatusDeleting {
			t.Errorf("deleting answered %s", gone.Status)
		}
		create(t, api, "support", scripted("z", "new"))
		refused[*types.ResourceNotFoundException](t, failure(api.GetDataset(ctx, &control.GetDatasetInput{DatasetId: id})), *id)
		if got := servetest.Do(t, "GET", *draft.DownloadUrl, ""); got.Status != 404 {
			t.Errorf("the old dataset's address gives %d %s", got.Status, got.Body)
		}
	})
}

func TestRefusalsHaveAgentCoresTypesAndWriteNothing(t *testing.T) {
	servetest.BothWays(t, func(t *testing.T, s servetest.Server) {
		api, ctx := sdk(s), t.Context()
		id := create(t, api, "support", scripted("a", "one"))
		before := s.CLI.Must("dataset", "list", "--json")
		creating := func(in control.CreateDatasetInput) error {
			in.DatasetName = cmp.Or(in.DatasetName, new("other"))
			return failure(api.CreateDataset(ctx, &in))
		}
		updating := func(examples ...map[string]any) error {
			return failure(api.UpdateDatasetExamples(ctx, &control.UpdateDatasetExamplesInput{DatasetId: id, Examples: documents(examples...)}))
		}
		for field, err := range map[string]error{
			"datasetName":                creating(control.CreateDatasetInput{DatasetName: new("with-hyphen")}),
			"description":                creating(control.CreateDatasetInput{Description: new(strings.Repeat("é", 201))}),
			"kmsKeyArn":                  creating(control.CreateDatasetInput{KmsKeyArn: new("arn:aws:kms:::key/1")}),
			"clientToken":                creating(control.CreateDatasetInput{ClientToken: new("short")}),
			"tags":                       creating(control.CreateDatasetInput{Tags: map[string]string{"a": "<b>"}}),
			"examples[1].turns[0].input": creating(control.CreateDatasetInput{Source: inline(scripted("a", "x"), scripted("b", ""))}),
			"examples[1]":                creating(control.CreateDatasetInput{Source: inline(scripted("a", "x"), scripted("a", "y"))}),
			"examples[0].turns":          creating(control.CreateDatasetInput{Source: inline(simulated("a")), SchemaType: "AGENTCORE_EVALUATION_PREDEFINED_V1"}),
			"examples[0].exampleId":      updating(scripted("a", "x")),
			"examples[0]":                updating(edit("a", scripted("renamed", "x"))),
			"datasetVersion":             failure(api.DeleteDataset(ctx, &control.DeleteDatasetInput{DatasetId: id, DatasetVersion: new("DRAFT")})),
			"maxResults":                 failure(api.ListDatasets(ctx, &control.ListDatasetsInput{MaxResults: aws.Int32(101)})),
			"nextToken":                  failure(api.ListDatasets(ctx, &control.ListDatasetsInput{NextToken: new("nonsense")})),
		} {
			refused[*types.ValidationException](t, err, field)
			if e, _ := errors.AsType[*types.ValidationException](err); e.Reason != "FieldValidationFailed" || *e.FieldList[0].Name != field {
				t.Errorf("%s: reason %s, field %s", field, e.Reason, *e.FieldList[0].Name)
			}
		}
		refused[*types.ConflictException](t, creating(control.CreateDatasetInput{DatasetName: new("support")}), "already exists")
		refused[*types.ConflictException](t, failure(api.AddDatasetExamples(ctx, &control.AddDatasetExamplesInput{DatasetId: id, Source: inline(scripted("b", "x"), scripted("a", "x"))})), "UpdateDatasetExamples")
		refused[*types.ResourceNotFoundException](t, updating(edit("a", scripted("a", "x")), edit("b", scripted("b", "x"))), `"b"`)
		refused[*types.ResourceNotFoundException](t, updating(edit("b", scripted("a", "x"))), `"b"`)
		refused[*types.ResourceNotFoundException](t, failure(api.DeleteDatasetExamples(ctx, &control.DeleteDatasetExamplesInput{DatasetId: id, ExampleIds: []string{"a", "b"}})), `"b"`)
		many := map[string]string{}
		for i := range 51 {
			many[fmt.Sprint("k", i)] = ""
		}
		refused[*types.ServiceQuotaExceededException](t, creating(control.CreateDatasetInput{Tags: many}), "50 tags")
		if s.Token != "" {
			refused[*types.AccessDeniedException](t, failure(sdk(servetest.Server{URL: s.URL}).ListDatasets(ctx, nil)), "AWS_ACCESS_KEY_ID")
		}
		if after := s.CLI.Must("dataset", "list", "--json"); after != before {
			t.Errorf("refused requests changed\n%s\ninto\n%s", before, after)
		}
	})
}

func TestARepeatedClientTokenWritesOnce(t *testing.T) {
	// The long text makes a request that AgentCore takes, but that is over evalgate's limit on a batch.
	for name, text := range map[string]string{"small": "hi", "large": strings.Repeat("x", 900_000)} {
		t.Run(name, func(t *testing.T) {
			s := servetest.Forwarding(t)
			api, ctx, token := sdk(s), t.Context(), func(n int) *string { return new(fmt.Sprintf("%036d", n)) }
			five := func(prefix, input string) (all []map[string]any) {
				for i := range 5 {
					id := fmt.Sprint(prefix, i)
					all = append(all, edit(id, scripted(id, input)))
				}
				return all
			}
			var id *string
			for range 2 {
				id = must(api.CreateDataset(ctx, &control.CreateDatasetInput{DatasetName: new("d"), Source: inline(five("a", text)...), ClientToken: token(1)})).DatasetId
				must(api.AddDatasetExamples(ctx, &control.AddDatasetExamplesInput{DatasetId: id, Source: inline(five("b", text)...), ClientToken: token(2)}))
				must(api.UpdateDatasetExamples(ctx, &control.UpdateDatasetExamplesInput{DatasetId: id, Examples: documents(five("b", text+"!")...), ClientToken: token(3)}))
				must(api.DeleteDatasetExamples(ctx, &control.DeleteDatasetExamplesInput{DatasetId: id, ExampleIds: []string{"a0"}, ClientToken: token(4)}))
				if v := must(api.CreateDatasetVersion(ctx, &control.CreateDatasetVersionInput{DatasetId: id, ClientToken: token(5)})); *v.DatasetVersion != "1" {
					t.Errorf("published version %s", *v.DatasetVersion)
				}
			}
			if all := s.CLI.Must("dataset", "export", "d"); strings.Count(all, "\n") != 9 || strings.Count(all, "!") != 5 {
				t.Errorf("%d items, %d of them edited", strings.Count(all, "\n"), strings.Count(all, "!"))
			}
			refused[*types.ResourceNotFoundException](t, failure(api.UpdateDatasetExamples(ctx, &control.UpdateDatasetExamplesInput{DatasetId: id, Examples: documents(five("c", text)...)})), "c0")
			err := failure(api.AddDatasetExamples(ctx, &control.AddDatasetExamplesInput{DatasetId: id, Source: inline(five("c", text)...), ClientToken: token(2)}))
			refused[*types.ValidationException](t, err, "clientToken")
			if e, _ := errors.AsType[*types.ValidationException](err); e.Reason != "IdempotentParameterMismatchException" {
				t.Errorf("reason %s", e.Reason)
			}
		})
	}
}

func TestExamplePagesStayOnTheirRevision(t *testing.T) {
	api, ctx := sdk(servetest.Start(t, clitest.New(t))), t.Context()
	id := create(t, api, "d", scripted("a", "x"), simulated("b"), simulated("c"), scripted("d", "x"), simulated("e"), scripted("f", "x"))
	scripts := &types.ListDatasetExamplesFilter{ExampleFields: []types.ExampleFieldCondition{{AnyOf: []types.ExampleField{"TURNS"}}}}
	in := &control.ListDatasetExamplesInput{DatasetId: id, MaxResults: aws.Int32(2), Filter: scripts}
	first := must(api.ListDatasetExamples(ctx, in))
	must(api.DeleteDatasetExamples(ctx, &control.DeleteDatasetExamplesInput{DatasetId: id, ExampleIds: []string{"a", "f"}}))
	in.NextToken = first.NextToken
	second := must(api.ListDatasetExamples(ctx, in))
	if got := fmt.Sprint(idsOf(first.Examples), idsOf(second.Examples)); got != "[a d] [f]" || second.NextToken != nil {
		t.Errorf("pages %s, then %v", got, second.NextToken)
	}
	in.DatasetVersion = new("1")
	refused[*types.ValidationException](t, failure(api.ListDatasetExamples(ctx, in)), "nextToken is for DRAFT")
	in.DatasetVersion, in.DatasetId = nil, create(t, api, "other", simulated("a"))
	refused[*types.ValidationException](t, failure(api.ListDatasetExamples(ctx, in)), "not from this list")
}

func TestDatasetsAndVersionsArePagedAndFiltered(t *testing.T) {
	s := servetest.Start(t, clitest.New(t))
	api, ctx := sdk(s), t.Context()
	s.CLI.Must("dataset", "create", "table", "--schema", "table")
	create(t, api, "c", simulated("a"), simulated("b"))
	create(t, api, "b", scripted("a", "x"))
	id := create(t, api, "a", scripted("a", "x"))
	for _, more := range []string{"b", "c", "d"} {
		must(api.CreateDatasetVersion(ctx, &control.CreateDatasetVersionInput{DatasetId: id}))
		must(api.AddDatasetExamples(ctx, &control.AddDatasetExamplesInput{DatasetId: id, Source: inline(simulated(more))}))
	}
	type conditions = []types.ExampleCountByFieldCondition
	actors := []types.ExampleField{"INPUT", "ACTOR_PROFILE"}
	for want, where := range map[string]conditions{
		"a b c 3 2 1": nil,
		"c 3 2":       {{AnyOf: actors, Min: aws.Int64(1), Max: aws.Int64(2)}},
		"a b 1":       {{AnyOf: actors, Max: aws.Int64(0)}, {AnyOf: actors, Min: aws.Int64(3)}},
	} {
		var got []string
		one := aws.Int32(1)
		for pages := control.NewListDatasetsPaginator(api, &control.ListDatasetsInput{MaxResults: one, Filter: &types.ListDatasetsFilter{ExampleCountByField: where}}); pages.HasMorePages(); {
			got = append(got, *must(pages.NextPage(ctx)).Datasets[0].DatasetName)
		}
		in := &control.ListDatasetVersionsInput{DatasetId: id, MaxResults: one, Filter: &types.ListDatasetVersionsFilter{ExampleCountByField: where}}
		for pages := control.NewListDatasetVersionsPaginator(api, in); pages.HasMorePages(); {
			got = append(got, *must(pages.NextPage(ctx)).Versions[0].DatasetVersion)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("listed %v, want %s", got, want)
		}
	}
}

func TestThirdPartyExamplesGetIDs(t *testing.T) {
	api, ctx := sdk(servetest.Start(t, clitest.New(t))), t.Context()
	same := map[string]any{"input": "2+2?", "expected_output": "4"}
	id := must(api.CreateDataset(ctx, &control.CreateDatasetInput{DatasetName: new("flat"), SchemaType: "THIRD_PARTY_EVALUATION_V1", Source: inline(same)})).DatasetId
	added := must(api.AddDatasetExamples(ctx, &control.AddDatasetExamplesInput{DatasetId: id, Source: inline(same, same)})).ExampleIds
	must(api.UpdateDatasetExamples(ctx, &control.UpdateDatasetExamplesInput{DatasetId: id, Examples: documents(edit(added[0], map[string]any{"input": "3+3?"}))}))
	listed := idsOf(must(api.ListDatasetExamples(ctx, &control.ListDatasetExamplesInput{DatasetId: id})).Examples)
	if d := must(api.GetDataset(ctx, &control.GetDatasetInput{DatasetId: id})); !slices.Equal(listed[1:], added) || d.SchemaType != "THIRD_PARTY_EVALUATION_V1" || len(d.Tags) > 0 {
		t.Errorf("listed %v after adding %v; type %s, tags %v", listed, added, d.SchemaType, d.Tags)
	}
}
