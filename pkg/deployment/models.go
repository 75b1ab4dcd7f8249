package deployment

import (
	"fmt"
	"strings"
)

// ModelServer binds an OpenAI-compatible server to its key, and lists the models that may be asked for there.
type ModelServer struct {
	// URL is the base of the server's API, as suites write it.
	URL    string   `json:"url"`
	Models []string `json:"models"`
	// Secret is a Secrets Manager ARN. It is sent as a bearer token, or in SecretHeader.
	Secret       string `json:"secret,omitempty"`
	SecretHeader string `json:"secretHeader,omitempty"`
}

// AgentCoreEvaluator returns the ARN by which IAM knows one of a project's evaluators. ok is false for a Lambda function.
func AgentCoreEvaluator(partition, evaluator string) (arn string, ok bool) {
	if strings.HasPrefix(evaluator, "Builtin.") || strings.HasPrefix(evaluator, "ThirdParty.") {
		return "arn:" + partition + ":bedrock-agentcore:::evaluator/" + evaluator, true
	}
	return evaluator, strings.Contains(evaluator, ":bedrock-agentcore:")
}

func (c *checker) evaluator(field, evaluator string) {
	if arn, ok := AgentCoreEvaluator("aws", evaluator); ok {
		c.arn(field, arn, "bedrock-agentcore", "evaluator/")
	} else {
		c.arn(field, evaluator, "lambda", "function:")
	}
}

func (c *checker) modelServers(field string, servers []ModelServer) {
	for i, server := range servers {
		at := fmt.Sprintf("%s[%d]", field, i)
		c.url(at+".url", server.URL)
		c.require(len(server.Models) > 0, at+".models", "list the models that suites may ask this server for")
		for _, model := range server.Models {
			c.exact(at+".models", model)
		}
		c.secret(at+".secret", server.Secret)
		c.require(server.SecretHeader == "" || server.Secret != "", at+".secretHeader", "give the secret to send in it")
	}
}
