"""Prints, as JSON, what the stack named in the argument is made of, with every reference resolved."""
import json
import sys

import boto3

iam, lambdas, states = (boto3.client(name) for name in ("iam", "lambda", "stepfunctions"))
cloudformation, stack = boto3.client("cloudformation"), sys.argv[1]


def policy(role_arn):
    role = role_arn.split("/")[-1]
    names = iam.list_role_policies(RoleName=role)["PolicyNames"]
    documents = [iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"] for name in names]
    return {"Version": "2012-10-17", "Statement": [statement for document in documents for statement in document["Statement"]]}


outputs = cloudformation.describe_stacks(StackName=stack)["Stacks"][0]["Outputs"]
described = {"Outputs": {o["OutputKey"]: o["OutputValue"] for o in outputs}, "Functions": [], "Resources": {}}
for resource in cloudformation.describe_stack_resources(StackName=stack)["StackResources"]:
    name = described["Resources"][resource["LogicalResourceId"]] = resource.get("PhysicalResourceId")
    if resource.get("ResourceType") == "AWS::Lambda::Function":
        f = lambdas.get_function_configuration(FunctionName=name)
        described["Functions"].append({
            "ID": resource["LogicalResourceId"], "Name": name, "Program": f["Description"].split()[-1], "Timeout": f["Timeout"],
            "MemoryMB": f["MemorySize"], "Environment": f["Environment"]["Variables"], "Policy": policy(f["Role"]),
        })
    if resource.get("ResourceType") == "AWS::StepFunctions::StateMachine":
        machine = states.describe_state_machine(stateMachineArn=name)
        described["Machine"] = {"ARN": name, "Definition": machine["definition"], "Policy": policy(machine["roleArn"])}
print(json.dumps(described))
