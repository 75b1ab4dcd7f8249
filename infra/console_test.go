package infra_test

import (
	"os"
	"strings"
	"testing"
)

func TestWithoutTheSettingNothingOfTheConsoleIsAdded(t *testing.T) {
	text, err := os.ReadFile(*artifact(t, "Full").TemplateFullPath())
	if err != nil {
		t.Fatal(err)
	}
	for _, trace := range []string{"Console", "Cognito", "SecretsManager", "Cors", `"NONE"`} {
		if strings.Contains(string(text), trace) {
			t.Errorf("the template has %s", trace)
		}
	}
}

func TestTheConsoleHasItsOwnGatewayAndTheAPIKeepsIAM(t *testing.T) {
	for _, stack := range []string{"Cognito", "Company"} {
		for id, method := range resources(t, stack, "AWS::ApiGateway::Method") {
			if method.has("RestApiId", "ConsoleGateway") == method.has("AuthorizationType", "AWS_IAM") ||
				method.has("RestApiId", "ConsoleGateway") != method.has("Integration", "ConsoleFunction") {
				t.Errorf("%s %s: %s", stack, id, method.Properties)
			}
		}
		policy := named(t, stack, "AWS::IAM::Policy", "EvalgateConsoleRole")
		for _, right := range []string{"bedrock", "sts:", "scheduler:", "iam:", "execute-api", "cognito", secret} {
			if policy.has("PolicyDocument", right) {
				t.Errorf("%s: the console has %s", stack, right)
			}
		}
		for id, other := range resources(t, stack, "AWS::IAM::Policy") {
			if other.has("PolicyDocument", "SessionKey") != strings.HasPrefix(id, "EvalgateConsoleRole") {
				t.Errorf("%s %s: only the console may read the key of its cookies, and must", stack, id)
			}
		}
	}
}

func TestTheConsoleIsSetUpAsPromised(t *testing.T) {
	for _, c := range []struct{ stack, kind, property, want string }{
		{"Cognito", "AWS::Cognito::UserPool", "AdminCreateUserConfig", `"AllowAdminCreateUserOnly":true`},
		{"Cognito", "AWS::Cognito::UserPool", "UserAttributeUpdateSettings", `"AttributesRequireVerificationBeforeUpdate":["email"]`},
		{"Cognito", "AWS::Cognito::UserPoolGroup", "GroupName", `"qa"`},
		{"Cognito", "AWS::Cognito::UserPoolClient", "AllowedOAuthFlows", `["code"]`},
		{"Cognito", "AWS::Cognito::UserPoolClient", "AllowedOAuthScopes", `["openid","email"]`},
		{"Cognito", "AWS::Cognito::UserPoolClient", "CallbackURLs", "/ui/signed-in"},
		{"Cognito", "AWS::Cognito::UserPoolClient", "LogoutURLs", "/ui/signed-out"},
		{"Cognito", "AWS::S3::Bucket", "CorsConfiguration", `"AllowedMethods":["PUT"],"AllowedOrigins":[{"Fn::Join":["",["https://",{"Ref":"EvalgateConsoleGateway`},
		{"Company", "AWS::S3::Bucket", "CorsConfiguration", `"https://evalgate.example.com"`},
		{"Company", "AWS::ApiGateway::RestApi", "EndpointConfiguration", "PRIVATE"},
		{"Company", "AWS::ApiGateway::RestApi", "Policy", `"aws:SourceVpce":["vpce-0123456789abcdef0"]}},"Effect":"Deny"`},
		{"Company", "AWS::IAM::Role", "PermissionsBoundary", boundary},
	} {
		for id, r := range resources(t, c.stack, c.kind) {
			if !r.has(c.property, c.want) {
				t.Errorf("%s %s: %s lacks %s", c.stack, id, c.property, c.want)
			}
		}
	}
	if !named(t, "Company", "AWS::IAM::Policy", "EvalgateConsoleRole").has("PolicyDocument", clientSecret, key) {
		t.Error("the console cannot read its client's secret, or use the stack's key")
	}
	if !named(t, "Cognito", "AWS::Lambda::Function", "EvalgateConsole").has("MemorySize", "768") {
		t.Error("the console's memory is not as it was set")
	}
	if text, _ := os.ReadFile(*artifact(t, "Company").TemplateFullPath()); strings.Contains(string(text), "AWS::Cognito") {
		t.Error("a company's provider still gets a pool")
	}
}
