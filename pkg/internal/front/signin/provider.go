package signin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// providerTimeout leaves room for a few calls in one request.
const providerTimeout = 6 * time.Second

// Provider is an OpenID Connect provider, and the client that it knows us as.
type Provider struct {
	Issuer, ClientID string
	// Secret returns "" for a public client.
	Secret func(context.Context) (string, error)
	// Scopes replace email, profile and, where the provider offers it, groups.
	Scopes []string
	// GroupsClaim replaces groups and cognito:groups.
	GroupsClaim string
	// SignOutURL, unless empty, ends the provider's own session.
	SignOutURL string
}

// discovery keeps the provider's description, once that has been read.
type discovery = atomic.Pointer[oidc.Provider]

func withTimeouts(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout})
}

// client lacks the secret. Its redirect URI is on the request's host, which the provider checks against those it has registered.
func (f *Flow) client(r *http.Request) (*oidc.Provider, *oauth2.Config, error) {
	settings, provider := f.config.Provider, f.discovery.Load()
	if provider == nil {
		var err error
		if provider, err = oidc.NewProvider(withTimeouts(r.Context()), settings.Issuer); err != nil {
			return nil, nil, fmt.Errorf("read the description of console.issuer: %w", err)
		}
		f.discovery.Store(provider)
	}
	scopes := settings.Scopes
	if len(scopes) == 0 {
		scopes = []string{"email", "profile"}
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		if provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return provider, &oauth2.Config{
		ClientID: settings.ClientID, Endpoint: provider.Endpoint(), Scopes: scopes, RedirectURL: "https://" + r.Host + f.config.Paths.Callback,
	}, nil
}

// identify trades the request's code for an ID token, and returns whom that names and when it expires.
func (f *Flow) identify(r *http.Request, begun pending) (Person, time.Time, error) {
	ctx := withTimeouts(r.Context())
	provider, client, err := f.client(r)
	if err == nil {
		client.ClientSecret, err = f.config.Provider.Secret(ctx)
	}
	if err != nil {
		return Person{}, time.Time{}, err
	}
	if client.ClientSecret == "" {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	tokens, err := client.Exchange(ctx, r.FormValue("code"), oauth2.VerifierOption(begun.Verifier))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its text may quote the code or the secret
		err = fmt.Errorf("the provider answered %s %q; check console.clientId and console.secret", answer.Response.Status, answer.ErrorCode)
	}
	if err != nil {
		return Person{}, time.Time{}, fmt.Errorf("redeem the code: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: client.ClientID, Now: f.config.Now}).Verify(ctx, raw)
	if err == nil && (token.Nonce != begun.Nonce || token.Subject == "") {
		err = errors.New("it names nobody, or is of another sign-in")
	}
	var said claims
	if err == nil {
		err = token.Claims(&said)
	}
	if err != nil {
		return Person{}, time.Time{}, fmt.Errorf("check the ID token: %w", err)
	}
	if _, listed := said.groups(f.config.Provider.GroupsClaim); !listed && provider.UserInfoEndpoint() != "" {
		// Some providers put only the standard claims in the token. Others leave the claim out for someone in no group.
		if err := said.addUserInfo(ctx, provider, tokens, token.Subject); err != nil {
			slog.WarnContext(ctx, "the ID token lists no groups, and the user info could not be read", "subject", token.Subject, "error", err)
		}
	}
	groups, _ := said.groups(f.config.Provider.GroupsClaim)
	groups = slices.DeleteFunc(groups, func(group string) bool { return !f.config.Keeps(group) })
	return Person{Subject: token.Subject, Name: cmp.Or(said.name(), token.Subject), Groups: groups}, token.Expiry, nil
}

// claims are what a provider says about a person.
type claims map[string]json.RawMessage

func (c claims) addUserInfo(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, subject string) error {
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return errors.New("the provider did not give it") // the error may quote the token
	}
	if info.Subject != subject {
		return errors.New("it is about someone else")
	}
	return info.Claims(&c)
}

func (c claims) text(name string) (text string) {
	_ = json.Unmarshal(c[name], &text) // a claim that is absent, or no text, is empty
	return text
}

// name returns nothing for an address that is not known to be the person's own, since they could have typed anyone's.
func (c claims) name() string {
	if unverified := string(c["email_verified"]) == "false" || c.text("email_verified") == "false"; unverified {
		return ""
	}
	return cmp.Or(c.text("email"), c.text("preferred_username"))
}

// groups reads a list of names, or one name.
func (c claims) groups(claim string) (groups []string, listed bool) {
	names := []string{claim}
	if claim == "" {
		names = []string{"groups", "cognito:groups"}
	}
	for _, name := range names {
		if one := c.text(name); one != "" {
			return []string{one}, true
		}
		if json.Unmarshal(c[name], &groups) == nil {
			return groups, true
		}
	}
	return nil, false
}
