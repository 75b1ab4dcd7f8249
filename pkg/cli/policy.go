package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access/policy"
	"evalgate/pkg/internal/kit/jsonval"
)

// IAM's limits on a policy, in characters other than spaces.
const (
	maxManagedPolicy = 6144
	maxInlinePolicy  = 10240
)

func (a *app) addPolicy(tree commandTree) {
	var grant policy.Grant
	cmd := &cobra.Command{
		Use:   "policy ROLE [NAME...]",
		Short: "Print the IAM policy for a role on some datasets, or on the whole project",
		Long:  "Print the IAM policy for a role on some datasets, or on the whole project.\n\nROLE is one or more of " + strings.Join(policy.Roles(), ", ") + ", joined by commas. Every role can read.",
		Example: `  evalgate policy reader support
  evalgate policy editor,publisher --project shop
  evalgate policy runner --project-tag project --api arn:aws:execute-api:us-east-1:123456789012:a1b2c3d4e5/v1`,
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: a.complete,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			grant.Roles, grant.Datasets, grant.Project = strings.Split(args[0], ","), args[1:], a.project
			if grant.API == "" {
				if grant.API, err = a.deployedAPI(cmd.Context()); err != nil {
					return err
				}
			}
			return a.printPolicy(grant)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&grant.API, "api", os.Getenv("EVALGATE_API_ARN"), "the stack's ApiArn output (EVALGATE_API_ARN; default: ask the endpoint)")
	flags.StringVar(&grant.ProjectTag, "project-tag", "", "the project is the value of the caller's principal tag with this `key`")
	flags.StringVar(&grant.DatasetTag, "dataset-tag", "", "the dataset is the value of the caller's principal tag with this `key`")
	tree.root.AddCommand(cmd)
}

func (a *app) printPolicy(grant policy.Grant) error {
	document, err := grant.Document()
	if err != nil {
		return err
	}
	switch size := len(jsonval.Encode(document)); {
	case size > maxInlinePolicy:
		return fault.New(fault.Invalid, "the policy has %d characters, and IAM takes at most %d; make one for each dataset, or grant the whole project", size, maxInlinePolicy)
	case size > maxManagedPolicy:
		a.note("The policy has %d characters, more than a managed policy takes. Attach it to a role inline.", size)
	}
	a.json = true
	return a.print(document, nil)
}

// deployedAPI reads the API's ARN off the start of any dataset's.
func (a *app) deployedAPI(ctx context.Context) (string, error) {
	if a.endpoint != "" {
		c, err := a.remote()
		if err != nil {
			return "", err
		}
		for d, err := range c.Datasets(ctx) {
			api, _, _ := strings.Cut(d.ARN, "/projects/")
			return api, err
		}
	}
	return "", fault.New(fault.Invalid, "a policy is for a deployed stack: give --api the ApiArn that `make deploy` printed, or set EVALGATE_ENDPOINT to a stack with a dataset in this project")
}
