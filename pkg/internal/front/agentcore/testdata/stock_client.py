"""Calls every dataset and tag operation with boto3, at the endpoint that the environment names."""

import json
import os
import urllib.request
import uuid

if not os.environ.get("AWS_PROFILE"):
    os.environ.pop("AWS_PROFILE", None)  # boto3 would look for a profile with no name

import boto3

api = boto3.client("bedrock-agentcore-control")
PREDEFINED = "AGENTCORE_EVALUATION_PREDEFINED_V1"


def scenario(name, text="hi"):
    return {"scenario_id": name, "turns": [{"input": text}], "metadata": {"order": 12345678901234567890123}}


def inline(*examples):
    return {"inlineExamples": {"examples": list(examples)}}


def listed(operation, key, **arguments):
    pages = api.get_paginator(operation).paginate(PaginationConfig={"PageSize": 1}, **arguments)
    return [entry for page in pages for entry in page[key]]


def refused(exception, operation, **arguments):
    try:
        operation(**arguments)
    except exception as error:
        return error.response
    raise AssertionError(f"{arguments} was accepted")


request = dict(datasetName="kept", schemaType=PREDEFINED, source=inline(scenario("a")), clientToken=str(uuid.uuid4()))
created = api.create_dataset(**request)
kept, arn = created["datasetId"], created["datasetArn"]
assert api.create_dataset(**request)["datasetId"] == kept

assert api.add_dataset_examples(datasetId=kept, source=inline(scenario("b")))["exampleIds"] == ["b"]
assert api.create_dataset_version(datasetId=kept)["datasetVersion"] == "1"
assert api.update_dataset_examples(datasetId=kept, examples=[{"exampleId": "a", **scenario("a", "changed")}])["updatedCount"] == 1
assert api.delete_dataset_examples(datasetId=kept, exampleIds=["b"])["deletedCount"] == 1
assert api.create_dataset_version(datasetId=kept)["datasetVersion"] == "2"
api.update_dataset(datasetId=kept, description="Refunds")

first = api.get_dataset(datasetId=kept, datasetVersion="1")
assert (first["status"], first["exampleCount"], first["schemaType"], first["description"]) == ("ACTIVE", 2, PREDEFINED, "Refunds")
assert first["createdAt"] == created["createdAt"] < first["downloadUrlExpiresAt"]
expected = [{"exampleId": name, **scenario(name)} for name in "ab"]
with urllib.request.urlopen(first["downloadUrl"]) as download:
    assert [json.loads(line) for line in download] == expected
assert listed("list_dataset_examples", "examples", datasetId=kept, datasetVersion="1") == expected
assert [v["datasetVersion"] for v in listed("list_dataset_versions", "versions", datasetId=kept)] == ["2", "1"]

api.tag_resource(resourceArn=arn, tags={"team": "pay", "a b": "c", "old": ""})
api.untag_resource(resourceArn=arn, tagKeys=["old", "a b"])
assert api.list_tags_for_resource(resourceArn=arn)["tags"] == {"team": "pay"}

errors = api.exceptions
refused(errors.ConflictException, api.create_dataset, datasetName="kept", schemaType=PREDEFINED, source=inline(scenario("a")))
invalid = refused(errors.ValidationException, api.add_dataset_examples, datasetId=kept, source=inline(scenario("c", "")))
assert invalid["fieldList"][0]["name"] == "examples[0].turns[0].input"

other = api.create_dataset(datasetName="other", schemaType=PREDEFINED, source=inline(scenario("a")))["datasetId"]
assert [d["datasetName"] for d in listed("list_datasets", "datasets")] == ["kept", "other"]
assert api.delete_dataset(datasetId=kept, datasetVersion="1")["status"] == "UPDATING"
assert api.delete_dataset(datasetId=other)["status"] == "DELETING"
refused(errors.ResourceNotFoundException, api.get_dataset, datasetId=other)

print("boto3", boto3.__version__, "lists with", api.meta.service_model.operation_model("ListDatasets").http["method"])
