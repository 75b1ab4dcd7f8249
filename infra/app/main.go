// Command app is the CDK app behind `make deploy`: one stack, set up by the context in cdk.json.
package main

import (
	"fmt"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"evalgate/infra"
)

func main() {
	err := synthesize()
	jsii.Close()
	if err != nil {
		fmt.Fprintln(os.Stderr, "evalgate:", err)
		os.Exit(2)
	}
}

func synthesize() error {
	app := awscdk.NewApp(nil)
	props, err := infra.PropsFromContext(app)
	if err != nil {
		return err
	}
	name, ok := app.Node().TryGetContext(new("stack")).(string)
	if !ok {
		name = "Evalgate"
	}
	stack := awscdk.NewStack(app, &name, &awscdk.StackProps{
		Description: new("evalgate: test datasets and a release gate for AI agents"),
		Env:         &awscdk.Environment{Account: variable("CDK_DEFAULT_ACCOUNT"), Region: variable("CDK_DEFAULT_REGION")},
	})
	if app.Node().TryGetContext(new("example")) == "true" {
		addExample(stack, &props)
	}
	thorough := app.Node().TryGetContext(new("smoke")) == "true"
	if thorough {
		if err := listForSmoke(app, &props); err != nil {
			return err
		}
	}
	deployed, err := infra.New(stack, "Evalgate", props)
	if err != nil {
		return err
	}
	if thorough {
		addPipelineParts(stack, props, deployed.Gate("smoke"))
	}
	output := func(id, description string, value *string) {
		awscdk.NewCfnOutput(stack, &id, &awscdk.CfnOutputProps{Description: &description, Value: value})
	}
	output("Endpoint", "The value for EVALGATE_ENDPOINT", deployed.Endpoint())
	output("ApiArn", "The value for `evalgate policy --api`", deployed.APIARN())
	output("WorkerRole", "Calls agents; a target's role must trust it", deployed.WorkerRole().RoleArn())
	output("JobsRole", "Reads production logs; a target's role must trust it", deployed.JobsRole().RoleArn())
	if props.Console != nil {
		output("Console", "The address of the web pages", deployed.ConsoleURL())
		if pool := deployed.UserPoolID(); pool != nil {
			output("UserPool", "The Cognito pool to add people to", pool)
		} else {
			output("RedirectUri", "What the sign-in provider must allow", deployed.ConsoleRedirectURI())
		}
	}
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	app.Synth(nil)
	return nil
}

// variable returns nil for an unset variable, which leaves the choice to deployment.
func variable(name string) *string {
	if value := os.Getenv(name); value != "" {
		return &value
	}
	return nil
}
