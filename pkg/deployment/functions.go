package deployment

import "fmt"

// Function is one of a project's own functions, which suites may call as a setup, a teardown or an http evaluator.
// Exactly one of URL and Lambda is set.
type Function struct {
	URL string `json:"url,omitempty"`
	// Lambda is an ARN.
	Lambda string `json:"lambda,omitempty"`
	// Secret is a Secrets Manager ARN. It is sent to URL as a bearer token.
	Secret string `json:"secret,omitempty"`
}

func (c *checker) functions(field string, functions []Function) {
	for i, f := range functions {
		at := fmt.Sprintf("%s[%d]", field, i)
		c.require((f.URL == "") != (f.Lambda == ""), at, "set exactly one of url and lambda")
		if f.URL != "" {
			c.url(at+".url", f.URL)
		}
		if f.Lambda != "" {
			c.arn(at+".lambda", f.Lambda, "lambda", "function:")
		}
		c.require(f.Secret == "" || f.URL != "", at+".secret", "only a url is sent a secret")
		c.secret(at+".secret", f.Secret)
	}
}
