package policy_test

import (
	"strings"
	"testing"

	"evalgate/pkg/deployment"
	"evalgate/pkg/internal/access/policy"
	"evalgate/pkg/internal/tests/clitest"
)

func TestAGroupMayUseExactlyTheRoutesThatItsRolesPolicyAllows(t *testing.T) {
	c := clitest.New(t)
	_, routes := openAPI(t)
	for roles := range rights {
		printed := generate(c, roles)
		group := policy.Groups{"qa": {"shop": strings.Split(roles, ",")}, "other": {"shops": {"admin"}}}.Rights([]string{"qa", "unlisted"})
		for _, r := range routes {
			for _, path := range []string{r.at("shop", "abc"), r.at("shops", "abc"), r.at("read", "shop"), "/projects", "/projects/shop", "/shop/read/x"} {
				if got, want := group.Allow(path), allows(printed, r.verb, path, nil); got != want {
					t.Errorf("%s: %s %s is allowed: %v, and by IAM: %v", roles, r.verb, path, got, want)
				}
			}
		}
	}
}

func TestTheStacksSettingsTakeEveryRole(t *testing.T) {
	console := &deployment.Console{Groups: policy.Groups{"qa": {"shop": policy.Roles()}}}
	if err := (deployment.Settings{Console: console}).Validate(); err != nil {
		t.Error(err)
	}
}
