// Package e2e tests the deployed stack without an AWS account. Run it with `make e2e`.
//
// The CDK CLI deploys the real app to moto, whose Step Functions interpreter runs the real definition. A router is
// the one AWS endpoint: it holds each call to the caller's role, and sends invocations to the real binaries under
// Lambda's runtime interface emulator. A front stands in for API Gateway, and the tests use the real CLI.
package e2e
