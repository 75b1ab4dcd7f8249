package storetest_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/store/sqlite"
	"evalgate/pkg/internal/store/storetest"
)

// injury answers a request badly, and reports false if it does not apply to that request.
type injury func(w http.ResponseWriter, r *http.Request, body []byte, next http.Handler) bool

func operation(r *http.Request) string {
	_, name, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	return name
}

func refuse(w http.ResponseWriter, kind, more string) bool {
	http.Error(w, fmt.Sprintf(`{"__type":"com.amazonaws.dynamodb.v20120810#%s"%s}`, kind, more), http.StatusBadRequest)
	return true
}

func throttle(w http.ResponseWriter, r *http.Request, _ []byte, _ http.Handler) bool {
	if operation(r) != "" {
		return refuse(w, "ThrottlingException", "")
	}
	http.Error(w, "<Error><Code>SlowDown</Code></Error>", http.StatusServiceUnavailable)
	return true
}

func contend(w http.ResponseWriter, r *http.Request, _ []byte, _ http.Handler) bool {
	switch operation(r) {
	case "TransactWriteItems":
		return refuse(w, "TransactionCanceledException", `,"CancellationReasons":[{"Code":"None"},{"Code":"TransactionConflict"}]`)
	case "PutItem", "DeleteItem":
		return refuse(w, "TransactionConflictException", "")
	}
	return false
}

func loseResponse(w http.ResponseWriter, r *http.Request, _ []byte, next http.Handler) bool {
	next.ServeHTTP(httptest.NewRecorder(), r)
	if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = connection.Close()
	}
	return true
}

// doPart cuts a query's page to one item, and fails a batch of deletions inside a successful answer.
func doPart(w http.ResponseWriter, r *http.Request, body []byte, next http.Handler) bool {
	var query map[string]json.RawMessage
	var batch struct{ Object []struct{ Key string } }
	switch {
	case operation(r) == "Query" && json.Unmarshal(body, &query) == nil:
		query["Limit"] = json.RawMessage("1")
		body, _ = json.Marshal(query)
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	case r.URL.Query().Has("delete") && xml.Unmarshal(body, &batch) == nil:
		fmt.Fprint(w, "<DeleteResult>")
		for i, object := range batch.Object {
			if i%2 == 0 {
				fmt.Fprintf(w, "<Error><Key>%s</Key><Code>InternalError</Code></Error>", object.Key)
			} else {
				next.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodDelete, "/"+storetest.Bucket+"/"+object.Key, nil))
			}
		}
		fmt.Fprint(w, "</DeleteResult>")
	default:
		return false
	}
	return true
}

// injure hurts every other try of the same request, starting with the first, so that each call meets the fault.
func injure(hurt injury, count *atomic.Int64) func(http.Handler) http.Handler {
	var spared sync.Map
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			request := r.Method + r.URL.String()
			if fields := map[string]any{}; json.Unmarshal(body, &fields) == nil {
				delete(fields, "ClientRequestToken")
				request = fmt.Sprint(fields)
			}
			if r.URL.Query().Has("delete") {
				request = "delete"
			}
			if _, spare := spared.LoadAndDelete(request); !spare {
				if spared.Store(request, true); hurt(w, r, body, next) {
					count.Add(1)
					return
				}
			}
			next.ServeHTTP(w, r)
		})
	}
}

// TestContract holds every store to the same behaviour, whatever goes wrong on the way to it.
func TestContract(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) {
		contract(t, false, func(t *testing.T) store.Store {
			db, err := sqlite.Open(t.TempDir())
			must(t, err)
			t.Cleanup(func() { must(t, db.Close()) })
			return db.Store()
		})
	})
	t.Run("AWS", func(t *testing.T) {
		contract(t, false, func(t *testing.T) store.Store { return storetest.AWS(t, nil) })
	})
	for name, hurt := range map[string]injury{"Throttled": throttle, "Contended": contend, "PartialBatches": doPart, "LostResponses": loseResponse} {
		t.Run("AWS"+name, func(t *testing.T) {
			var count atomic.Int64
			contract(t, name == "LostResponses", func(t *testing.T) store.Store { return storetest.AWS(t, injure(hurt, &count)) })
			if count.Load() == 0 {
				t.Error("no fault was injected")
			}
		})
	}
}

// DynamoDB refuses a token that comes back with any other parameter, and a condition holds the time in seconds.
func TestATransactionInProgressIsAskedForAgainUnchanged(t *testing.T) {
	var once sync.Once
	var firstCall string
	var firstBody map[string]any
	s := storetest.AWS(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			call, fields := r.Header.Get("Amz-Sdk-Invocation-Id"), map[string]any{}
			_ = json.Unmarshal(body, &fields)
			once.Do(func() {
				firstCall, firstBody = call, fields
				time.Sleep(time.Second)
			})
			switch {
			case call == firstCall: // until the SDK's own retries are spent
				refuse(w, "TransactionInProgressException", "")
			case !reflect.DeepEqual(fields, firstBody):
				refuse(w, "IdempotentParameterMismatchException", "")
			default:
				next.ServeHTTP(w, r)
			}
		})
	})
	must(t, s.Records.Commit(t.Context(), store.Put(key("a"), "", 1), store.Put(key("b"), "", 2)))
}

func TestAStoreThatStaysBusyIsUnavailableAndNeverAConflict(t *testing.T) {
	s := storetest.AWS(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { throttle(w, r, nil, next) })
	})
	var calls sync.WaitGroup
	for _, call := range []func() error{
		func() error { return s.Records.Commit(t.Context(), store.Put(key("a"), "", 1)) },
		func() error { return s.Blobs.Put(t.Context(), "data/a", strings.NewReader("a")) },
	} {
		calls.Go(func() {
			if err := call(); fault.CodeOf(err) != fault.Unavailable {
				t.Errorf("got %v", err)
			}
		})
	}
	calls.Wait()
}
