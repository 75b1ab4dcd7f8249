"""Runs cfn-lint on a template, through its API: some builds of its command do not start."""
import sys

from cfnlint.api import lint

with open(sys.argv[1]) as template:
    # W3005 is a DependsOn that a reference already implies, which the CDK writes for every function's role.
    findings = [finding for finding in lint(template.read()) if finding.rule.id != "W3005"]
print(*findings, sep="\n")
sys.exit(bool(findings))
