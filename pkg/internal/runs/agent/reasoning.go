package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
)

var (
	reasoningTag = regexp.MustCompile(`(?i)<(/?)(think|thinking|reasoning|thought)(?:\s[^<>]*)?>`)
	// reasoningType matches the type of a block or event of reasoning, such as thinking, reasoning-delta or REASONING_MESSAGE_CONTENT.
	reasoningType = regexp.MustCompile(`(?i)^(response\.)?(reasoning|thinking)`)
	reasoningKey  = regexp.MustCompile(`(?i)\.(reasoning|reasoning_?content|reasoningText|thinking)(\.text)?$`)

	errEndsInReasoning = errors.New("the reply ends inside its reasoning, before any answer; raise the agent's limit on tokens")
)

// setReasoningApart moves what a model wrote between tags such as <thinking> from the reply's text to its reasoning.
func setReasoningApart(reply *Reply) error {
	if !reasoningTag.MatchString(reply.Text) {
		return nil
	}
	var thoughts []string
	var unfinished bool
	split := func(_, text string) string {
		answer, found, closed := splitReasoning(text)
		thoughts, unfinished = append(thoughts, found...), unfinished || !closed && answer == ""
		return answer
	}
	var answer string
	if document, err := jsonval.Compact([]byte(reply.Text)); err == nil {
		answer = string(jsonval.RewriteStrings(document, split))
	} else {
		answer = split("", reply.Text)
	}
	if unfinished {
		return errEndsInReasoning
	}
	if len(thoughts) > 0 {
		reply.Readings = append(reply.Readings, reply.Text) // a check that the tags do not reach the caller must still find them
		reply.Text, reply.Reasoning = answer, strings.TrimSpace(reply.Reasoning+"\n"+strings.Join(thoughts, "\n"))
	}
	return nil
}

// splitReasoning returns text without its reasoning. closed is false if the text ends inside some.
func splitReasoning(text string) (answer string, thoughts []string, closed bool) {
	var kept strings.Builder
	// open is the name of the tag that is open, from is where the pending text starts, and openedAt where that tag does.
	open, from, openedAt := "", 0, 0
	for _, tag := range reasoningTag.FindAllStringSubmatchIndex(text, -1) {
		start, end, closes, name := tag[0], tag[1], tag[3] > tag[2], strings.ToLower(text[tag[4]:tag[5]])
		first := len(thoughts) == 0
		switch thinks := strings.HasPrefix(name, "think"); {
		case open != "" && closes && name == open:
			thoughts, open, from = append(thoughts, strings.TrimSpace(text[from:start])), "", end
		case open != "", strings.HasSuffix(text[:start], "`"): // an answer may quote a tag
		case closes && thinks && first: // some chat templates put the opening tag in the prompt
			thoughts, from = append(thoughts, strings.TrimSpace(text[:start])), end
		case !closes && (thinks || first && strings.TrimSpace(text[:start]) == ""): // later, <reasoning> is a part of the answer's format
			kept.WriteString(text[from:start])
			open, from, openedAt = name, end, start
		}
	}
	before := strings.TrimRight(text[:openedAt], " \t")
	switch {
	case open == "":
		kept.WriteString(text[from:])
	case before == "" || strings.ContainsAny(before[len(before)-1:], "\n>.!?"):
		thoughts = append(thoughts, strings.TrimSpace(text[from:]))
	default: // a lone tag inside a sentence is only mentioned
		kept.WriteString(text[openedAt:])
	}
	if len(thoughts) == 0 {
		return text, nil, true
	}
	return strings.TrimSpace(kept.String()), thoughts, open == ""
}

// mentionsReasoning sees every byte of every reply, for which a regular expression is too slow.
func mentionsReasoning(document []byte) bool {
	lower := bytes.ToLower(document)
	return bytes.Contains(lower, []byte("reasoning")) || bytes.Contains(lower, []byte("thinking")) || bytes.Contains(lower, []byte("thought"))
}

// takeReasoning returns a document or event with its blocks of reasoning emptied, and their text. The text also has
// the values of keys such as reasoning_content, which stay where they are.
func takeReasoning(document json.RawMessage) (rest json.RawMessage, reasoning string) {
	if !mentionsReasoning(document) {
		return document, ""
	}
	var text strings.Builder
	rest = jsonval.Rewrite(document, func(path string, value json.RawMessage) json.RawMessage {
		if jsonval.Kind(value) == '"' && reasoningKey.MatchString(path) {
			text.WriteString(jsonval.Text(value))
		}
		members, _ := jsonval.Members(value)
		isBlock := reasoningType.MatchString(jsonval.Text(members.Get("type"))) || string(members.Get("thought")) == "true"
		if !isBlock {
			return nil
		}
		before := text.Len()
		jsonval.RewriteStrings(value, func(path, piece string) string {
			if slices.Contains([]string{"text", "delta", "content", "thinking", "reasoning"}, path[strings.LastIndexByte(path, '.')+1:]) {
				text.WriteString(piece)
			}
			return piece
		})
		if text.Len() == before {
			return nil
		}
		return emptied
	})
	return rest, text.String()
}
