package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigateway"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"

	"evalgate/pkg/deployment"
)

// Anyone can call the console's gateway, and each call takes from the Lambda concurrency that runs need too.
const consoleRate, consoleBurst = 50, 100

// console holds what Props.Console adds.
type console struct {
	gateway awsapigateway.RestApi
	// origins are where the pages are served from. The first is the one to give out.
	origins []string
	// pool is nil with a provider of the company's.
	pool *string
}

// ConsoleURL is the address of the web pages, or nil without Props.Console.
func (e *Evalgate) ConsoleURL() *string {
	if e.console == nil {
		return nil
	}
	return new(e.console.page(""))
}

// ConsoleRedirectURI is what a provider of your own must allow, or nil without Props.Console.
func (e *Evalgate) ConsoleRedirectURI() *string {
	if e.console == nil {
		return nil
	}
	return new(e.console.page("signed-in"))
}

// ConsoleStage is for a web ACL or a custom domain. It is nil without Props.Console.
func (e *Evalgate) ConsoleStage() awsapigateway.Stage {
	if e.console == nil {
		return nil
	}
	return e.console.gateway.DeploymentStage()
}

// UserPoolID is that of the console's Cognito pool, or nil if the stack has none.
func (e *Evalgate) UserPoolID() *string {
	if e.console == nil {
		return nil
	}
	return e.console.pool
}

func (c *console) page(name string) string { return c.pages(name)[0] }

// pages returns a page's address at every origin.
func (c *console) pages(name string) (addresses []string) {
	for _, origin := range c.origins {
		addresses = append(addresses, origin+"/"+deployment.ConsoleStage+"/"+name)
	}
	return addresses
}

// addConsole adds a gateway of its own, so that the API keeps IAM on every method.
func (e *Evalgate) addConsole() error {
	if e.props.Console == nil {
		return nil
	}
	f, err := e.newFunction("Console", functionSpec{program: "console", timeoutSeconds: 29})
	if err != nil {
		return err
	}
	f.serveRoutes()
	f.putEvents()
	e.console = &console{gateway: e.addConsoleGateway(f)}
	settings := *e.props.Console
	if settings.Domain != "" {
		e.console.origins = []string{"https://" + settings.Domain}
	}
	e.console.origins = append(e.console.origins, e.originOf(e.console.gateway))
	if settings.Issuer == "" {
		e.addUserPool(f.scope, &settings)
	}

	key := awssecretsmanager.NewSecret(f.scope, new("SessionKey"), &awssecretsmanager.SecretProps{
		Description:          new("Signs the cookies of evalgate's console. A new value signs everyone out."),
		GenerateSecretString: &awssecretsmanager.SecretStringGenerator{PasswordLength: new(64.0), ExcludePunctuation: new(true)},
	})
	suppress(key, "SMG4", "A new key signs everyone out, so it is changed when that is wanted. No session outlasts 12 hours.")
	f.settings.Console, f.settings.SessionKey = &settings, *key.SecretArn()
	f.readSecret(f.settings.SessionKey)
	f.readSecret(settings.Secret)

	// Pages PUT files to presigned addresses. Downloads are navigations, which need no rule.
	e.bucket.AddCorsRule(&awss3.CorsRule{
		AllowedOrigins: pointers(e.console.origins), AllowedMethods: &[]awss3.HttpMethods{awss3.HttpMethods_PUT},
		AllowedHeaders: pointers([]string{"content-type"}), MaxAge: new(3600.0),
	})
	e.newAlarm("ConsoleFailing", "The console answered with a server error. See the console function's log.", e.console.gateway.MetricServerError(nil))
	return f.applySettings()
}

func (e *Evalgate) addConsoleGateway(f *function) awsapigateway.RestApi {
	var admitted awsiam.PolicyDocument
	if len(e.props.PrivateEndpoints) > 0 { // a private API admits nobody without a policy
		admitted = awsiam.NewPolicyDocument(&awsiam.PolicyDocumentProps{Statements: &[]awsiam.PolicyStatement{
			e.denyOtherNetworks(),
			awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
				Principals: &[]awsiam.IPrincipal{awsiam.NewAnyPrincipal()},
				Actions:    pointers([]string{"execute-api:Invoke"}), Resources: pointers([]string{"execute-api:/*"}),
			}),
		}})
	}
	gateway := awsapigateway.NewRestApi(f.scope, new("Gateway"), &awsapigateway.RestApiProps{
		RestApiName:           new(*e.stack.StackName() + "-" + *e.scope.Node().Id() + "-console"),
		EndpointConfiguration: e.endpointConfiguration(f.scope),
		Policy:                admitted,
		BinaryMediaTypes:      pointers([]string{"*/*"}),
		DeployOptions: &awsapigateway.StageOptions{
			StageName: new(deployment.ConsoleStage), ThrottlingRateLimit: new(float64(consoleRate)), ThrottlingBurstLimit: new(float64(consoleBurst)),
		},
		CloudWatchRole: new(false),
	})
	gateway.Node().TryRemoveChild(new("Endpoint"))
	integration := awsapigateway.NewLambdaIntegration(f.lambda, &awsapigateway.LambdaIntegrationOptions{ScopePermissionToMethod: new(false)})
	gateway.Root().AddMethod(new("GET"), integration, nil)
	gateway.Root().AddResource(new("{proxy+}"), nil).AddMethod(new("ANY"), integration, nil)

	const logged = "API Gateway logs through one role for the whole account, which a stack should not take over. The console function logs each request."
	const signedIn = "The console function signs people in with OpenID Connect, and serves nobody else any data."
	suppress(gateway, "APIG1", logged)
	suppress(gateway, "APIG6", logged)
	suppress(gateway, "APIG2", "The console function validates every form.")
	suppress(gateway, "APIG3", "The stage is throttled. A web ACL would cost more than the idle stack, and can be attached to ConsoleStage.")
	suppress(gateway, "APIG4", signedIn)
	suppress(gateway, "COG4", signedIn)
	return gateway
}
