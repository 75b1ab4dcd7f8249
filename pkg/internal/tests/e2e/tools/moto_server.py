"""moto 5.1.22 with its Step Functions interpreter on, and the gaps that this stack meets closed."""
import copy

from moto import server
from moto.awslambda import models as lambda_models
from moto.awslambda_simple.models import lambda_simple_backends
from moto.cloudformation import parsing
from moto.core.config import default_user_config as config
from moto.stepfunctions import models
from moto.stepfunctions.parser.asl.component.common.error_name.failure_event import FailureEvent, FailureEventException
from moto.stepfunctions.parser.asl.component.common.error_name.states_error_name import StatesErrorName, StatesErrorNameType
from moto.stepfunctions.parser.asl.component.state.exec.state_map.iteration.distributed_iteration_component import (
    DistributedIterationComponent as Map,
)
from moto.stepfunctions.parser.models import stepfunctions_parser_backends

config["stepfunctions"] = {"execute_state_machine": True}
config["lambda"] = {"use_docker": False}

# CloudFormation would create functions and state machines in the backends that the settings above turn off.
lambda_models.lambda_backends = lambda_simple_backends
models.stepfunctions_backends = stepfunctions_parser_backends
# A second StartExecution deep-copies the first, locks included.
models.StateMachine.__deepcopy__ = lambda self, memo: copy.copy(self)

create_resource, run_map = parsing.parse_and_create_resource, Map._map_run


class Skipped:
    """Stands in for a resource of a type that moto does not create, so that others can refer to it."""

    def __init__(self, logical_id, kind):
        self.physical_resource_id = self.logical_resource_id = logical_id
        self.type = kind
        if kind == "AWS::SecretsManager::Secret":  # a Ref to one is its ARN
            self.physical_resource_id = f"arn:aws:secretsmanager:us-east-1:123456789012:secret:{logical_id}-AbCdEf"

    def get_cfn_attribute(self, name):
        return f"arn:aws:skipped:us-east-1:123456789012:{self.physical_resource_id}" if "Arn" in name else self.physical_resource_id

    def is_created(self):
        return True


def create_or_skip(logical_id, resource, *args, **kwargs):
    return create_resource(logical_id, resource, *args, **kwargs) or Skipped(logical_id, resource["Type"])


def run_map_and_check(self, env, eval_input):
    """moto lets a Distributed Map succeed however many children failed. AWS tolerates none by default."""
    run_map(self, env, eval_input)
    if failed := eval_input.map_run_record.item_counter.failed.get():
        details = {"error": "States.ExceedToleratedFailureThreshold", "cause": f"{failed} items failed"}
        raise FailureEventException(FailureEvent(
            env=env, error_name=StatesErrorName(StatesErrorNameType.StatesExceedToleratedFailureThreshold),
            event_type="MapRunFailed", event_details={"executionFailedEventDetails": details}))


parsing.parse_and_create_resource, Map._map_run = create_or_skip, run_map_and_check
server.main()
