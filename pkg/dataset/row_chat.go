package dataset

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/internal/kit/jsonval"
)

// chatColumns are the names under which OpenAI's and ShareGPT's files keep a conversation.
var chatColumns = []string{"messages", "conversations"}

// The speakers of a chat, in the words of both formats. The agent has its own instructions and runs its own tools,
// so the other speakers' messages are not sent.
var (
	userRoles      = []string{"user", "human"}
	assistantRoles = []string{"assistant", "gpt", "chatgpt", "model", "bot", "ai", "bing", "bard"}
	otherRoles     = []string{"system", "developer", "tool", "function", "function_call", "observation"}
)

func chatMessage(message json.RawMessage) (role string, content json.RawMessage) {
	members, _ := jsonval.Members(message)
	_, speaker := firstOf(members, "role", "from")
	_, content = firstOf(members, "content", "value")
	return strings.ToLower(jsonval.Text(speaker)), content
}

// hasReplies reports whether a list of turns is a whole chat, with the assistant's side in it.
func hasReplies(messages []json.RawMessage) bool {
	return slices.ContainsFunc(messages, func(message json.RawMessage) bool {
		role, _ := chatMessage(message)
		return slices.Contains(assistantRoles, role)
	})
}

// chat makes a turn of each user message. The assistant's last words before the next one are its expected response.
func (p *scenarioParser) chat(field string, messages []json.RawMessage) (turns []Turn) {
	for i, message := range messages {
		at := fmt.Sprintf("%s[%d]", field, i)
		role, content := chatMessage(message)
		words, isText := chatText(content)
		switch {
		case slices.Contains(userRoles, role) && isText:
			turns = append(turns, rowTurn(p, at, jsonval.Quote(words)))
		case slices.Contains(userRoles, role):
			turns = append(turns, Turn{Input: content, Multimodal: checkParts(content) == ""})
		case slices.Contains(assistantRoles, role) && !isText:
			p.refuse(at, "is a reply that is not text, so it cannot be an expected response; write its content as text")
		case slices.Contains(assistantRoles, role):
			if len(turns) > 0 && strings.TrimSpace(words) != "" {
				turns[len(turns)-1].Expected = words
			}
		case !slices.Contains(otherRoles, role):
			p.refuse(at, `has the speaker %.40q; write {"role": "user", "content": "…"}, with the role user, assistant, system or tool`, role)
		}
	}
	if len(p.problems) == 0 && (len(turns) == 0 || len(turns) > MaxTurns) {
		p.refuse(field, `has %d user messages; write 1 to %d, as in [{"role": "user", "content": "Hello"}]`, len(turns), MaxTurns)
	}
	return turns
}

// chatText returns a message's words. isText is false if it has parts of another kind.
func chatText(content json.RawMessage) (words string, isText bool) {
	parts, isList := jsonval.Elements(content)
	if !isList {
		_, isObject := jsonval.Members(content)
		return expectedText(content), !isObject
	}
	var texts []string
	for _, part := range parts {
		members, _ := jsonval.Members(part)
		if jsonval.Absent(members.Get("text")) {
			return "", false
		}
		texts = append(texts, jsonval.Text(members.Get("text")))
	}
	return strings.Join(texts, "\n"), true
}
