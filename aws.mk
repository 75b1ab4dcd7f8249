# Targets for the AWS stack. See docs/guide/deploying.md.

EVALGATE_TOOLS ?= $(HOME)/.cache/evalgate/tools
CDK ?= npx --yes aws-cdk@2.1149.0
export EVALGATE_TOOLS
output = $$(node -p 'Object.values(require("./dist/outputs.json"))[0].$(1) ?? ""')
endpoint = $(call output,Endpoint)
announce = value=$(call output,$(1)); [ -z "$$value" ] || echo "\# $(2) $$value"

.PHONY: functions synth deploy smoke e2e-tools e2e

# The Lambda functions, as dist/arm64/NAME/bootstrap.
functions:
	for program in functions/* infra/example; do \
		GOOS=linux GOARCH=arm64 CGO_ENABLED=0 go build -trimpath -tags lambda.norpc -ldflags='-s -w' \
			-o dist/arm64/$${program##*/}/bootstrap ./$$program || exit; \
	done

synth: functions
	$(CDK) synth --quiet

deploy: functions
	$(CDK) deploy --outputs-file dist/outputs.json $(CDK_FLAGS)
	@echo "export EVALGATE_ENDPOINT=$(endpoint)"
	@$(call announce,Console,The console is at)
	@$(call announce,UserPool,Add people as docs/guide/hosting.md says; the pool is)
	@$(call announce,RedirectUri,Your sign-in provider must allow the redirect URI)

# Deploys with the example agent beside the stack, and runs the demo story there. The next `make deploy` removes the agent.
# YES=1 also checks a schedule, a pipeline, and any RUNTIME and MODEL, and then deploys again without what that needed.
thorough = $(filter 1 yes true,$(YES))
smoke: build functions
	go build -o bin/smoke-pipeline ./infra/smoke
	$(CDK) deploy --outputs-file dist/outputs.json --context example=true \
		$(if $(thorough),--context smoke=true --context 'runtime=$(RUNTIME)' --context 'model=$(MODEL)') $(CDK_FLAGS)
	EVALGATE_ENDPOINT=$(endpoint) infra/smoke.sh; status=$$?; \
		$(if $(thorough),$(CDK) deploy --outputs-file dist/outputs.json $(CDK_FLAGS) &&) exit $$status

e2e-tools:
	pkg/internal/tests/e2e/tools/install.sh "$(EVALGATE_TOOLS)"

# Every package that has tests under the e2e tag.
e2e: e2e-tools
	EVALGATE_E2E_PYTHON="$(EVALGATE_TOOLS)/python/bin/python" go test -tags e2e -count=1 -timeout 30m \
		$$(grep -rl --include='*_test.go' '^//go:build e2e' . | xargs -n1 dirname | sort -u)
