// Package agentcore answers the dataset and tag operations of Amazon Bedrock AgentCore's control plane, in both
// generations of its contract, by translating them onto the Go client. It stores nothing itself.
package agentcore

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"evalgate/pkg/client"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// The service's limits on one request.
const (
	MaxExamples     = 1000
	MaxRequestBytes = 5 << 20
)

// Config is what the operations work on.
type Config struct {
	Client  *client.Client
	Objects Objects
	Now     func() time.Time
}

type server struct {
	Config
	// secret signs download addresses, so none outlives the process.
	secret []byte
	// censuses holds a census by digest, and uploads a file's id by the large request that it came from.
	censuses, uploads sync.Map
}

// New returns the operations. It does not check signatures: whoever reaches it acts with the client's rights.
func New(c Config) http.Handler {
	s := &server{Config: c, secret: []byte(rand.Text())}
	mux := http.NewServeMux()
	route := func(status int, h operation, patterns ...string) {
		for _, pattern := range patterns {
			mux.Handle(pattern, h.answering(status))
		}
	}
	route(http.StatusAccepted, decoded(s.createDataset), "POST /datasets")
	route(http.StatusOK, decoded(s.listDatasets), "GET /datasets", "POST /datasets/list")
	route(http.StatusOK, onDataset(s, s.getDataset), "GET /datasets/{id}")
	route(http.StatusOK, onDataset(s, s.updateDataset), "PUT /datasets/{id}")
	route(http.StatusAccepted, onDataset(s, s.deleteDataset), "DELETE /datasets/{id}")
	route(http.StatusAccepted, onDataset(s, s.addExamples), "POST /datasets/{id}/examples/add")
	route(http.StatusAccepted, onDataset(s, s.updateExamples), "POST /datasets/{id}/examples/update")
	route(http.StatusAccepted, onDataset(s, s.deleteExamples), "POST /datasets/{id}/examples/delete")
	route(http.StatusOK, onDataset(s, s.listExamples), "GET /datasets/{id}/examples", "POST /datasets/{id}/examples/list")
	route(http.StatusAccepted, onDataset(s, s.createVersion), "POST /datasets/{id}/versions")
	route(http.StatusOK, onDataset(s, s.listVersions), "GET /datasets/{id}/versions", "POST /datasets/{id}/versions/list")
	route(http.StatusNoContent, onDataset(s, s.tag), "POST /tags/{arn...}")
	route(http.StatusNoContent, onDataset(s, s.untag), "DELETE /tags/{arn...}")
	route(http.StatusOK, onDataset(s, s.listTags), "GET /tags/{arn...}")
	mux.HandleFunc("GET "+DownloadPath+"{ticket}/dataset.jsonl", s.download)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, r, &exception{status: http.StatusNotFound, Type: "UnknownOperationException", Message: "evalgate answers only AgentCore's dataset and tag operations"})
	})
	return mux
}

// operation returns the body of its answer.
type operation func(*http.Request) (json.RawMessage, error)

func (o operation) answering(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := o(r)
		switch {
		case err != nil:
			writeError(w, r, err)
		case status == http.StatusNoContent:
			w.WriteHeader(status)
		default:
			writeJSON(w, status, body)
		}
	}
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Amzn-Requestid", rand.Text())
	w.WriteHeader(status)
	_, _ = w.Write(body) // the caller has gone
}

// decoded makes an operation of a function on a request's body. Fields that it does not know are passed over, as AWS does.
func decoded[In, Out any](handle func(*http.Request, In) (Out, error)) operation {
	return func(r *http.Request) (json.RawMessage, error) {
		var in In
		body, err := io.ReadAll(io.LimitReader(r.Body, MaxRequestBytes+1))
		if len(body) > MaxRequestBytes {
			return nil, invalid("body", "is over the limit of 5 MB; send fewer examples at once")
		}
		if err == nil && len(body) > 0 {
			err = json.Unmarshal(body, &in)
		}
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, invalid(cmp.Or(mismatch.Field, "body"), "cannot be a JSON %s", mismatch.Value)
		}
		if err != nil {
			return nil, validation("CannotParse", "the body is not valid JSON: "+err.Error())
		}
		out, err := handle(r, in)
		if err != nil {
			return nil, err
		}
		return jsonval.Encode(out), nil
	}
}

// onDataset is decoded for an operation on the dataset that the path names, by id or by ARN.
func onDataset[In, Out any](s *server, handle func(*http.Request, resource, In) (Out, error)) operation {
	return decoded(func(r *http.Request, in In) (out Out, _ error) {
		id := r.PathValue("id")
		if id == "" {
			var ok bool
			if id, ok = IDOfARN(r.PathValue("arn")); !ok {
				return out, fault.New(fault.NotFound, "%.200q is not the ARN of a dataset, and nothing else has tags here", r.PathValue("arn"))
			}
		}
		d, err := s.find(r, id)
		if err != nil {
			return out, err
		}
		return handle(r, d, in)
	})
}

// Credential returns the access key id and the region that a request is signed with, if it is.
func Credential(r *http.Request) (accessKey, region string) {
	_, scope, _ := strings.Cut(r.Header.Get("Authorization"), " Credential=")
	if parts := strings.Split(scope, "/"); len(parts) >= 5 {
		return parts[0], parts[2]
	}
	return "", ""
}
