package deployment

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
)

// ConsoleStage is the only stage of the console's gateway, and so the first part of every page's path.
const ConsoleStage = "ui"

// Console serves the web pages to people who sign in. Without Issuer, the stack makes a Cognito pool.
type Console struct {
	// Issuer is an OpenID Connect provider's address, exactly as its tokens give it.
	Issuer   string `json:"issuer,omitempty"`
	ClientID string `json:"clientId,omitempty"`
	// Secret is the Secrets Manager ARN of the client's secret. A public client has none.
	Secret string `json:"secret,omitempty"`
	// Groups has each sign-in group's roles, by project.
	Groups map[string]map[string][]string `json:"groups,omitempty"`

	// GroupsClaim names the claim that lists a person's groups, if it is neither groups nor cognito:groups.
	GroupsClaim string `json:"groupsClaim,omitempty"`
	// Scopes replace email, profile and, where the provider offers it, groups.
	Scopes []string `json:"scopes,omitempty"`
	// SignOutURL is where a browser goes to end the provider's own session.
	SignOutURL string `json:"signOutUrl,omitempty"`
	// Domain is a host of your own, on which the path /ui is mapped to the console's stage.
	Domain string `json:"domain,omitempty"`
}

func (c *checker) console(s *Console) {
	if s == nil {
		return
	}
	if s.Issuer == "" {
		ownProvider := s.ClientID+s.Secret+s.GroupsClaim+s.SignOutURL != "" || len(s.Scopes) > 0
		c.require(!ownProvider, "console.issuer", "give your provider's address, or keep only `groups` and `domain` to get a Cognito pool")
	} else {
		c.secureURL("console.issuer", s.Issuer)
		c.require(!strings.Contains(s.Issuer, "/.well-known/"), "console.issuer", "leave out /.well-known/ and what follows it")
		c.require(s.ClientID != "", "console.clientId", "give the id under which the provider knows the console")
	}
	c.secret("console.secret", s.Secret)
	if s.SignOutURL != "" {
		c.secureURL("console.signOutUrl", s.SignOutURL)
	}
	if s.Domain != "" && !late(s.Domain) {
		u, err := url.Parse("https://" + s.Domain)
		c.require(err == nil && u.Host == s.Domain && !strings.Contains(s.Domain, "*"), "console.domain", "give only a host, such as evalgate.example.com")
	}
	for _, group := range slices.Sorted(maps.Keys(s.Groups)) {
		at := "console.groups." + group
		c.require(strings.TrimSpace(group) != "", at, "name the group as the provider does")
		c.require(s.Issuer != "" || len(group) <= 128 && !strings.ContainsAny(group, " \t"), at, "a Cognito group's name has no spaces, and at most 128 characters")
		c.require(len(s.Groups[group]) > 0, at, `give its roles in some project, such as {"default": ["editor"]}`)
		for _, project := range slices.Sorted(maps.Keys(s.Groups[group])) {
			c.require(dataset.CheckName("project", project) == nil, at+"."+project, "a project's name is a letter, then letters, digits, _ or -")
			c.roles(at+"."+project, s.Groups[group][project])
		}
	}
}

// roleNames are those that `evalgate policy` takes.
var roleNames = []string{"reader", "editor", "publisher", "runner", "approver", "admin"}

func (c *checker) roles(field string, roles []string) {
	c.require(len(roles) > 0, field, "list at least one role")
	for _, role := range roles {
		c.require(slices.Contains(roleNames, role), field, "there is no role %q; choose from %s", role, strings.Join(roleNames, ", "))
	}
}

// secureURL accepts plain http only on loopback, where a test's server is.
func (c *checker) secureURL(field, value string) {
	u, err := url.Parse(value)
	secure := err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" && net.ParseIP(u.Hostname()).IsLoopback())
	c.require(secure || late(value), field, "give an https address")
}

// ruleGroups refuses a group that nobody could sign in with.
func (c *checker) ruleGroups(at string, rule Rule, console *Console) {
	for i, group := range rule.Groups {
		listed := console != nil && console.Groups[group] != nil
		c.require(listed, fmt.Sprintf("%s.groups[%d]", at, i), "%q is not in console.groups; give it a role there", group)
	}
}
