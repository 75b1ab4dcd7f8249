package infra

import (
	"maps"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscognito"
	"github.com/aws/constructs-go/constructs/v10"

	"evalgate/pkg/deployment"
)

// sessionHours is the life of the pool's ID tokens, and so of a session.
const sessionHours = 8

// addUserPool adds a pool that only an administrator can add people to, and fills in settings to sign in with it.
func (e *Evalgate) addUserPool(scope constructs.Construct, settings *deployment.Console) {
	pool := awscognito.NewUserPool(scope, new("People"), &awscognito.UserPoolProps{
		SelfSignUpEnabled:   new(false),
		SignInAliases:       &awscognito.SignInAliases{Email: new(true)},
		SignInCaseSensitive: new(false),
		// The address names the person in every log, so a new one counts only once it is verified.
		KeepOriginal:    &awscognito.KeepOriginalAttrs{Email: new(true)},
		AccountRecovery: awscognito.AccountRecovery_EMAIL_ONLY,
		FeaturePlan:     awscognito.FeaturePlan_ESSENTIALS,
		Mfa:             awscognito.Mfa_OPTIONAL,
		MfaSecondFactor: &awscognito.MfaSecondFactor{Otp: new(true), Sms: new(false)},
		PasswordPolicy: &awscognito.PasswordPolicy{
			MinLength: new(12.0), RequireLowercase: new(true), RequireUppercase: new(true), RequireDigits: new(true), RequireSymbols: new(true),
		},
		UserInvitation: &awscognito.UserInvitationConfig{
			EmailSubject: new("Your evalgate account"),
			EmailBody:    new("Open " + e.console.page("") + " and sign in as {username} with the temporary password {####}"),
		},
		RemovalPolicy: awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE,
	})
	suppress(pool, "COG2", "A company that requires a second factor gives its own provider as console.issuer.")
	for _, rule := range []string{"COG3", "COG8"} {
		suppress(pool, rule, "Threat protection needs the Plus plan, which is billed from the first person. Nobody can sign themselves up.")
	}
	for _, group := range slices.Sorted(maps.Keys(settings.Groups)) {
		awscognito.NewCfnUserPoolGroup(pool, new("Group-"+group), &awscognito.CfnUserPoolGroupProps{UserPoolId: pool.UserPoolId(), GroupName: &group})
	}

	// The prefix must be unique in the Region, and without words such as "aws". Hexadecimal digits spell none of them.
	stackID := awscdk.Fn_Select(new(2.0), awscdk.Fn_Split(new("/"), e.stack.StackId(), nil))
	domain := pool.AddDomain(new("Domain"), &awscognito.UserPoolDomainOptions{
		CognitoDomain:       &awscognito.CognitoDomainOptions{DomainPrefix: new("evalgate-" + (*e.scope.Node().Addr())[:8] + "-" + *stackID)},
		ManagedLoginVersion: awscognito.ManagedLoginVersion_NEWER_MANAGED_LOGIN,
	})
	// A public client: PKCE ties the code to the function, and there is no secret to hand over.
	client := pool.AddClient(new("Client"), &awscognito.UserPoolClientOptions{
		AuthFlows:                  &awscognito.AuthFlow{UserSrp: new(true)},
		PreventUserExistenceErrors: new(true),
		IdTokenValidity:            awscdk.Duration_Hours(new(float64(sessionHours))),
		OAuth: &awscognito.OAuthSettings{
			Flows:        &awscognito.OAuthFlows{AuthorizationCodeGrant: new(true)},
			Scopes:       &[]awscognito.OAuthScope{awscognito.OAuthScope_OPENID(), awscognito.OAuthScope_EMAIL()},
			CallbackUrls: pointers(e.console.pages("signed-in")), LogoutUrls: pointers(e.console.pages("signed-out")),
		},
	})
	// Without a style, managed login has no pages.
	awscognito.NewCfnManagedLoginBranding(pool, new("Style"), &awscognito.CfnManagedLoginBrandingProps{
		UserPoolId: pool.UserPoolId(), ClientId: client.UserPoolClientId(), UseCognitoProvidedValues: true,
	})

	e.console.pool = pool.UserPoolId()
	settings.Issuer, settings.ClientID, settings.Scopes = *pool.UserPoolProviderUrl(), *client.UserPoolClientId(), []string{"email"}
	settings.SignOutURL = *domain.BaseUrl(nil) + "/logout?client_id=" + settings.ClientID + "&logout_uri=" + e.console.page("signed-out")
}
