package infra

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigateway"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"

	"evalgate/pkg/deployment"
)

// addGateway comes before the functions, because datasets' ARNs hold its id.
func (e *Evalgate) addGateway() {
	e.gateway = awsapigateway.NewRestApi(e.scope, new("Gateway"), &awsapigateway.RestApiProps{
		RestApiName:           new(*e.stack.StackName() + "-" + *e.scope.Node().Id()),
		EndpointConfiguration: e.endpointConfiguration(e.scope),
		Policy:                e.gatewayPolicy(),
		// Bodies then travel as base64, which grows by a third. Escaped as JSON, one could outgrow Lambda's 6 MB.
		BinaryMediaTypes:     pointers([]string{"*/*"}),
		DefaultMethodOptions: &awsapigateway.MethodOptions{AuthorizationType: awsapigateway.AuthorizationType_IAM},
		DeployOptions:        &awsapigateway.StageOptions{StageName: new(deployment.Stage)},
		CloudWatchRole:       new(false),
	})
	e.gateway.Node().TryRemoveChild(new("Endpoint")) // an output that ends in a slash, unlike ours
	e.settings.API = e.arn("execute-api", *e.gateway.RestApiId()+"/"+deployment.Stage)
}

func (e *Evalgate) endpointConfiguration(scope constructs.Construct) *awsapigateway.EndpointConfiguration {
	if len(e.props.PrivateEndpoints) == 0 {
		return &awsapigateway.EndpointConfiguration{Types: &[]awsapigateway.EndpointType{awsapigateway.EndpointType_REGIONAL}}
	}
	var endpoints []awsec2.IVpcEndpoint
	for i, id := range e.props.PrivateEndpoints {
		endpoints = append(endpoints, awsec2.GatewayVpcEndpoint_FromGatewayVpcEndpointId(scope, new(fmt.Sprint("Endpoint", i)), &id))
	}
	return &awsapigateway.EndpointConfiguration{Types: &[]awsapigateway.EndpointType{awsapigateway.EndpointType_PRIVATE}, VpcEndpoints: &endpoints}
}

func (e *Evalgate) denyOtherNetworks() awsiam.PolicyStatement {
	return awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Effect: awsiam.Effect_DENY, Principals: &[]awsiam.IPrincipal{awsiam.NewAnyPrincipal()},
		Actions: pointers([]string{"execute-api:Invoke"}), Resources: pointers([]string{"execute-api:/*"}),
		Conditions: &map[string]any{"StringNotEquals": map[string][]string{"aws:SourceVpce": e.props.PrivateEndpoints}},
	})
}

func (e *Evalgate) originOf(gateway awsapigateway.RestApi) string {
	return "https://" + *gateway.RestApiId() + ".execute-api." + *e.stack.Region() + "." + *e.stack.UrlSuffix()
}

// gatewayPolicy never allows "*": within an account, that would admit every identity to everything.
func (e *Evalgate) gatewayPolicy() awsiam.PolicyDocument {
	var statements []awsiam.PolicyStatement
	invoke := pointers([]string{"execute-api:Invoke"})
	if len(e.props.PrivateEndpoints) > 0 {
		statements = append(statements, e.denyOtherNetworks())
	}
	for _, caller := range e.props.Callers {
		resources := []string{"execute-api:/" + deployment.Stage + "/GET/openapi.json"}
		for _, project := range caller.Projects {
			// A wildcard for the verb would also match slashes, and so other projects' paths.
			for _, verb := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
				resources = append(resources, "execute-api:/"+deployment.Stage+"/"+verb+"/projects/"+project+"/*")
			}
		}
		statements = append(statements, awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
			Principals: &[]awsiam.IPrincipal{awsiam.NewArnPrincipal(&caller.Principal)}, Actions: invoke, Resources: pointers(resources),
			// Synthesis cannot always tell whose a principal is, and for the stack's own account this Allow would be enough.
			Conditions: &map[string]any{"StringNotEquals": map[string][]string{"aws:PrincipalAccount": {*e.stack.Account()}}},
		}))
	}
	if statements == nil {
		return nil
	}
	return awsiam.NewPolicyDocument(&awsiam.PolicyDocumentProps{Statements: &statements})
}

// addAPI adds the function behind every route.
func (e *Evalgate) addAPI() (err error) {
	if e.api, err = e.newFunction("Api", functionSpec{program: "api", timeoutSeconds: 29}); err != nil {
		return err
	}
	e.api.serveRoutes()

	integration := awsapigateway.NewLambdaIntegration(e.api.lambda, &awsapigateway.LambdaIntegrationOptions{ScopePermissionToMethod: new(false)})
	e.gateway.Root().AddResource(new("{proxy+}"), nil).AddMethod(new("ANY"), integration, nil)

	const logged = "API Gateway logs through one role for the whole account, which a stack should not take over. The api function logs each request."
	suppress(e.gateway, "APIG1", logged)
	suppress(e.gateway, "APIG6", logged)
	suppress(e.gateway, "APIG2", "The api function validates every request against the OpenAPI description.")
	suppress(e.gateway, "APIG3", "Every request needs IAM credentials. A web ACL would cost more than the idle stack, and can be attached to the stage.")
	suppress(e.gateway, "COG4", "Callers are IAM principals.")
	return nil
}

// serveRoutes gives f what the API's routes need, but for schedules.
func (f *function) serveRoutes() {
	f.writeTables(f.e.drafts, f.e.versions, f.e.runs)
	f.writeBlobs("data/", "media/", "staged/", "runs/", "tmp/")
	f.deleteBlobs("data/", "staged/", "tmp/") // what a refused write stored, reviewed batches and used uploads
	f.driveRuns()
	f.startJobs()
}
