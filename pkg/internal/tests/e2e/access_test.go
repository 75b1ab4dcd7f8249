//go:build e2e

package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/access/iamtest"
)

func TestGeneratedPoliciesLetEachRoleDoItsWork(t *testing.T) {
	admin := newUser(t)
	stack.play(t, &agent{}, "/web")
	admin.publish("abcd", 1, 1)
	role := func(name string, scope ...string) user {
		policy := ask[iamtest.Policy](admin, 0, append([]string{"policy", name}, scope...)...)
		return admin.as(identity{name: session(name), policy: &policy, tags: map[string]string{"project": "default"}})
	}
	reader, editor, publisher := role("reader", "abc"), role("editor", "abc"), role("publisher", "abc")
	runner, approver := role("runner", "--project-tag=project"), role("approver", "abc")
	const refused = "not authorized"

	create := []string{"dataset", "create", "abc", "--from", "abcd.jsonl"}
	reader.exits(2, refused, create...)
	editor.must(create...)
	editor.exits(2, refused, "dataset", "publish", "abc")
	publisher.must("dataset", "publish", "abc")
	reader.exits(0, "s0 turn 0", "dataset", "export", "abc@1")
	reader.exits(2, refused, "dataset", "export", "abcd@1")
	suite := admin.suite("abc", "web")
	publisher.exits(2, refused, "eval", suite)
	run := ask[eval.Run](runner, 0, "eval", suite)
	runner.exits(2, refused, "run", "approve", run.ID)
	runner.exits(2, refused, "dataset", "list", "--project=other")
	approver.must("run", "approve", run.ID)
	approver.exits(2, refused, "dataset", "delete", "abc", "--yes")

	var authors []string
	for _, entry := range ask[[]dataset.LogEntry](reader, 0, "dataset", "log", "abc") {
		authors = append(authors, entry.Author)
	}
	if want := []string{session("approver"), session("publisher"), session("editor")}; !slices.Equal(slices.Compact(authors), want) {
		t.Errorf("the log names %q, want %q", authors, want)
	}
	if d := ask[dataset.Dataset](reader, 0, "dataset", "show", "abc"); d.ARN != stack.Outputs["ApiArn"]+"/projects/default/datasets/abc" {
		t.Errorf("the dataset's ARN is %s", d.ARN)
	}
}

func TestATagRuleKeepsADatasetForItsRoles(t *testing.T) {
	admin := newUser(t)
	privacy := admin.as(identity{name: session(privacyRole)})
	// A session's name is the caller's own choice.
	lookalike := admin.as(identity{name: "arn:aws:sts::" + account + ":assumed-role/other/" + privacyRole})
	stack.play(t, &agent{}, "/web")
	privacy.publish("patients", 1, 1)
	privacy.must("dataset", "tag", "patients", "classification=pii")
	suite := privacy.suite("patients", "web")
	run := ask[eval.Run](privacy, 0, "eval", suite)
	privacy.exits(0, "patients", "dataset", "list", "--tag", "classification=pii")
	privacy.exits(0, "s0 turn 0", "dataset", "export", "patients")

	for _, outsider := range []user{admin, lookalike} {
		if strings.Contains(outsider.must("dataset", "list"), "patients") {
			t.Error("the dataset is listed")
		}
		for _, args := range [][]string{
			{"dataset", "export", "patients@1"}, {"item", "list", "patients"}, {"eval", suite}, {"run", "show", run.ID},
			{"dataset", "tag", "patients", "--remove", "classification"}, {"dataset", "delete", "patients", "--yes"},
		} {
			outsider.exits(2, "classification", args...)
		}
	}
	privacy.must("dataset", "tag", "patients", "--remove", "classification")
	admin.exits(0, "s0 turn 0", "dataset", "export", "patients")
}
