package cloudwatch_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/tests/testenv"
	"evalgate/pkg/internal/trace"
	"evalgate/pkg/internal/trace/cloudwatch"
	"evalgate/pkg/internal/trace/cloudwatch/cloudwatchtest"
)

var (
	noon   = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	window = trace.Window{LogGroups: []string{"missing", "arn:aws:logs:us-east-1:123456789012:log-group:spans:*"}, From: noon, To: noon.Add(time.Hour)}
)

func connect(t *testing.T) (*cloudwatchtest.Logs, *cloudwatch.Logs) {
	fake := &cloudwatchtest.Logs{}
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	testenv.SealAWS(t, server.URL)
	settings, err := config.LoadDefaultConfig(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return fake, cloudwatch.New(settings)
}

func record(session string) json.RawMessage {
	return fmt.Appendf(nil, `{"attributes":{"session.id":%q}}`, session)
}

func find(t *testing.T, logs *cloudwatch.Logs, ids ...string) (map[string]bool, error) {
	found := map[string]bool{}
	return found, logs.Records(t.Context(), window, ids, func(r json.RawMessage) { found[string(r)] = true })
}

func TestMoreIDsThanAQueryHoldsAreAllFound(t *testing.T) {
	fake, logs := connect(t)
	fake.PageSize = 70
	var ids []string
	for i := range 400 {
		ids = append(ids, fmt.Sprintf("%036d", i))
		fake.Put("spans", noon, record(ids[i]))
	}
	if found, err := find(t, logs, ids...); err != nil || len(found) != 400 || len(fake.Queries()) != 2 {
		t.Errorf("%d records in %d queries: %v", len(found), len(fake.Queries()), err)
	}
}

func TestAnIDIsOnlyEverText(t *testing.T) {
	fake, logs := connect(t)
	const odd = "a/ | limit 1 #.*"
	fake.Put("spans", noon, record(odd), record("a"), record(odd+"more"))
	if found, err := find(t, logs, odd, ".*"); err != nil || len(found) != 1 || !found[string(record(odd))] {
		t.Errorf("found %v: %v", found, err)
	}
	for _, id := range []string{"", `a"b`, "a\nb"} {
		if _, err := find(t, logs, id); fault.CodeOf(err) != fault.Invalid {
			t.Errorf("%q: %v", id, err)
		}
	}
}

func TestAnAnswerCutOffAtTheRowLimitIsAskedForInHalves(t *testing.T) {
	fake, logs := connect(t)
	fake.Put("spans", noon, slices.Repeat([]json.RawMessage{[]byte(`"a"`), []byte(`"b"`)}, 50_000)...)
	fake.Put("spans", noon.Add(time.Second), record("b"))
	if found, err := find(t, logs, "a", "b"); err != nil || !found[string(record("b"))] {
		t.Errorf("the last record is missing: %v", err)
	}
}

func TestSessionsAreThoseOfTheWindowLatestFirst(t *testing.T) {
	fake, logs := connect(t)
	for i, id := range []string{"early", "a", "b", "c", "a"} {
		fake.Put("spans", noon.Add(time.Duration(i-1)*time.Minute), record(id))
	}
	fake.Put("spans", noon.Add(2*time.Hour), record("late"))
	if ids, err := logs.Sessions(t.Context(), window, 10); err != nil || !slices.Equal(ids, []string{"a", "c", "b"}) {
		t.Errorf("sessions %q: %v", ids, err)
	}
}

func TestAWindowWithMoreRecordsThanAQueryReturnsIsReadInPieces(t *testing.T) {
	fake, logs := connect(t)
	fake.PageSize = 100_000
	for minute := range 2 {
		fake.Put("spans", noon.Add(time.Duration(10+30*minute)*time.Minute), slices.Repeat([]json.RawMessage{[]byte("a-stamp")}, 50_001)...)
	}
	fake.Put("spans", noon.Add(time.Hour), record("last-stamp"), record("other"))
	found := map[string]int{}
	err := logs.Containing(t.Context(), window, []string{"stamp"}, func(r json.RawMessage) { found[string(r)]++ })
	if err != nil || len(found) != 2 || found["a-stamp"] != 100_002 {
		t.Errorf("found %v: %v", found, err)
	}
}
