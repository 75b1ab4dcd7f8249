package agentcore

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// DownloadPath starts every downloadUrl. Stock clients fetch those with no credentials.
const DownloadPath = "/downloads/"

const downloadLife = 5 * time.Minute

// ticket is the right to read one version, for a while.
type ticket struct {
	ID      string    `json:"d"`
	Version string    `json:"v"`
	Expires time.Time `json:"e"`
}

func (s *server) sign(text string) string {
	mac := hmac.New(sha256.New, s.secret)
	mac.Write([]byte(text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (s *server) downloadURL(r *http.Request, t ticket) string {
	text := base64.RawURLEncoding.EncodeToString(jsonval.Encode(t))
	return "http://" + r.Host + DownloadPath + text + "." + s.sign(text) + "/dataset.jsonl"
}

func (s *server) redeem(signed string) (t ticket, _ error) {
	text, signature, _ := strings.Cut(signed, ".")
	content, err := base64.RawURLEncoding.DecodeString(text)
	if !hmac.Equal([]byte(signature), []byte(s.sign(text))) || err != nil || json.Unmarshal(content, &t) != nil || s.Now().After(t.Expires) {
		return t, fault.New(fault.Forbidden, "this address has expired or is not from this server; GetDataset gives a new one")
	}
	return t, nil
}

// download writes an example a line, with no line break after the last, as the service does.
func (s *server) download(w http.ResponseWriter, r *http.Request) {
	t, err := s.redeem(r.PathValue("ticket"))
	var d resource
	if err == nil {
		d, err = s.find(r, t.ID)
	}
	if err != nil {
		writeError(w, r, err)
		return
	}
	ref, _ := d.ref(t.Version) // this server wrote it
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	var separator []byte
	for item, err := range s.Client.Items(r.Context(), ref) {
		if err != nil && separator == nil {
			writeError(w, r, err)
			return
		}
		if err == nil {
			_, err = w.Write(append(separator, example(item)...))
		}
		if err != nil {
			panic(http.ErrAbortHandler) // so that half a dataset cannot pass for a whole one
		}
		separator = []byte("\n")
	}
}
