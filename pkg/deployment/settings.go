package deployment

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// Stage is the API's only stage: the last part of the endpoint, and part of every policy's ARNs.
const Stage = "v1"

const (
	settingsVariable = "EVALGATE_SETTINGS"
	latePrefix       = "EG_"
)

// Settings is all that a function is told. What a function has no use for is left empty.
type Settings struct {
	Automation

	DraftsTable   string `json:"draftsTable,omitempty"`
	VersionsTable string `json:"versionsTable,omitempty"`
	RunsTable     string `json:"runsTable,omitempty"`
	Bucket        string `json:"bucket,omitempty"`
	// API is the stage's execute-api ARN, which every dataset's ARN starts with.
	API          string `json:"api,omitempty"`
	StateMachine string `json:"stateMachine,omitempty"`
	JobsFunction string `json:"jobsFunction,omitempty"`

	Projects map[string]Project `json:"projects,omitempty"`
	Rules    []Rule             `json:"rules,omitempty"`
	// RunRetentionDays is how long finished runs are kept; 0 is for good.
	RunRetentionDays int `json:"runRetentionDays,omitempty"`

	Console *Console `json:"console,omitempty"`
	// SessionKey is the ARN of the secret that signs the console's cookies.
	SessionKey string `json:"sessionKey,omitempty"`
}

// Rule keeps the datasets that carry a tag for some roles, whatever IAM allows others.
type Rule struct {
	// Tag is written KEY=VALUE.
	Tag string `json:"tag"`
	// Roles are IAM role ARNs.
	Roles []string `json:"roles"`
	// Groups are the console's sign-in groups that it admits too.
	Groups []string `json:"groups,omitempty"`
}

// Environment returns the variables that carry s to a function. Lambda has room for only 4 KB, so s is
// compressed. Text that late matches is known only at deployment, and gets a variable of its own.
func (s Settings) Environment(late *regexp.Regexp) (map[string]string, error) {
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	variables, names := map[string]string{}, map[string]string{}
	text = late.ReplaceAllFunc(text, func(match []byte) []byte {
		value := string(match)
		if names[value] == "" {
			names[value] = fmt.Sprint(latePrefix, len(variables))
			variables[names[value]] = value
		}
		return []byte("${" + names[value] + "}")
	})
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, err = w.Write(text)
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	variables[settingsVariable] = base64.StdEncoding.EncodeToString(packed.Bytes())
	return variables, nil
}

// Parse reads what Environment wrote, through a function such as os.Getenv.
func Parse(getenv func(string) string) (Settings, error) {
	var s Settings
	text, err := unpack(getenv(settingsVariable))
	if err == nil {
		text = regexp.MustCompile(`\$\{`+latePrefix+`\d+\}`).ReplaceAllFunc(text, func(match []byte) []byte {
			quoted, _ := json.Marshal(getenv(string(match[2 : len(match)-1]))) // a string always encodes
			return quoted[1 : len(quoted)-1]
		})
		err = json.Unmarshal(text, &s)
	}
	if err != nil {
		return s, fmt.Errorf("%s is not as the stack wrote it; deploy again: %w", settingsVariable, err)
	}
	return s, nil
}

func unpack(packed string) ([]byte, error) {
	r, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
