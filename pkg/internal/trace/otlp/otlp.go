// Package otlp receives spans over OTLP/HTTP.
package otlp

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	spans "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/trace"
)

// MaxBytes is the limit on one export, both as sent and as unpacked.
const MaxBytes = 32 << 20

const (
	jsonType     = "application/json"
	protobufType = "application/x-protobuf"
	// maxReading exports are unpacked at once, which bounds the memory that they take.
	maxReading = 4
	maxDepth   = 64
)

// Listen implements trace.Listen.
func Listen(address string, inbox *trace.Inbox) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "spans cannot be received: %w; stop what has that address, "+
			"or give agent.traces.listen and the agent's exporter another port", err)
	}
	server := &http.Server{Handler: Handler(inbox), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = server.Serve(listener) // it returns when it is closed
	}()
	return func() {
		_ = server.Close() // nothing is waiting for spans any more
		<-done
	}, nil
}

// Handler puts the spans and log records that it is sent into the inbox. It accepts metrics, and keeps none.
func Handler(inbox *trace.Inbox) http.Handler {
	return receiver{inbox, make(chan struct{}, maxReading)}
}

type receiver struct {
	inbox   *trace.Inbox
	reading chan struct{}
}

// refusal is why an export was not taken.
type refusal struct {
	status int
	why    string
}

func (rc receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // a malformed one is empty, and refused
	// These have the fields of the export requests, whose own packages would bring in gRPC.
	messages := map[string]proto.Message{"/v1/traces": &spans.TracesData{}, "/v1/logs": &logs.LogsData{}, "/v1/metrics": nil}
	message, known := messages[r.URL.Path]
	var refused *refusal
	switch {
	case r.Method == "PRI": // how HTTP/2 opens
		refused = &refusal{http.StatusBadRequest, "an exporter spoke gRPC, so set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"}
		rc.inbox.Hint(refused.why)
	case r.Method != http.MethodPost:
		refused = &refusal{http.StatusMethodNotAllowed, "spans are sent by POST to /v1/traces"}
	case !known:
		refused = &refusal{http.StatusNotFound, fmt.Sprintf("an exporter posted to %.60q, and spans go to /v1/traces", r.URL.Path)}
		rc.inbox.Hint(refused.why)
	case message != nil:
		if refused = rc.take(r, mediaType, message); refused != nil {
			rc.inbox.Lose("an export was refused because " + refused.why)
		}
	}
	answer(w, mediaType, refused)
}

func (rc receiver) take(r *http.Request, mediaType string, message proto.Message) *refusal {
	if mediaType != jsonType && mediaType != protobufType {
		return &refusal{http.StatusUnsupportedMediaType, "its Content-Type is neither " + protobufType + " nor " + jsonType}
	}
	rc.reading <- struct{}{}
	defer func() { <-rc.reading }()
	body, refused := read(r)
	if refused != nil {
		return refused
	}
	export, err := toJSON(body, mediaType, message)
	if err == nil {
		err = rc.inbox.Add(export)
	}
	if err != nil {
		return &refusal{http.StatusBadRequest, fmt.Sprintf("it is not OTLP: %.200v", err)}
	}
	return nil
}

func read(r *http.Request) ([]byte, *refusal) {
	tooLarge := &refusal{http.StatusRequestEntityTooLarge,
		fmt.Sprintf("it is over the limit of %d MB, so lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE", MaxBytes>>20)}
	if r.ContentLength > MaxBytes {
		return nil, tooLarge
	}
	source := http.MaxBytesReader(nil, r.Body, MaxBytes)
	var err error
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip":
		source, err = gzip.NewReader(source)
	default:
		return nil, &refusal{http.StatusUnsupportedMediaType, "it is compressed with something other than gzip"}
	}
	var body []byte
	if err == nil {
		body, err = io.ReadAll(http.MaxBytesReader(nil, source, MaxBytes))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	} else if err != nil {
		return nil, &refusal{http.StatusBadRequest, "it could not be read: " + err.Error()}
	}
	return body, nil
}

func toJSON(body []byte, mediaType string, message proto.Message) ([]byte, error) {
	if mediaType == protobufType {
		if err := (proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxDepth}).Unmarshal(body, message); err != nil {
			return nil, err
		}
		return protojson.Marshal(message)
	}
	// JavaScript's exporter can cut an attribute in the middle of a character, which is mended here.
	value := jsontext.Value(body)
	if err := value.Format(jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, err
	}
	return jsonval.Compact(value)
}

// answer writes an empty export response, or a google.rpc.Status with only its message, in the request's encoding.
func answer(w http.ResponseWriter, mediaType string, refused *refusal) {
	status, body := http.StatusOK, []byte("{}")
	if refused != nil {
		status, body = refused.status, jsonval.Encode(map[string]string{"message": refused.why})
	}
	w.Header().Set("Content-Type", jsonType)
	if mediaType == protobufType {
		w.Header().Set("Content-Type", protobufType)
		if body = nil; refused != nil {
			const messageField = 2
			body = protowire.AppendString(protowire.AppendTag(nil, messageField, protowire.BytesType), refused.why)
		}
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // the exporter has gone
}
