"""The market-trends assistant for brokers, as a Strands agent behind AgentCore Runtime's HTTP contract.

Its model follows a script, unless BEDROCK_MODEL_ID names a Bedrock model.
"""

import argparse
import os
from collections.abc import AsyncIterator

from bedrock_agentcore.runtime import BedrockAgentCoreApp, RequestContext
from strands import Agent
from strands.models import BedrockModel, Model

import market
from scripted import ScriptedModel

ROLE = "You assist stock brokers. Answer from your tools, and write prices as $123.45."
CHECK_IDENTITY = "When a caller gives a name, call identify_broker first. Never open a profile for a caller who gave no name."


def new_model() -> Model:
    model_id = os.environ.get("BEDROCK_MODEL_ID")
    return BedrockModel(model_id=model_id) if model_id else ScriptedModel()


class Desk:
    """Keeps one agent, and so one conversation, for each session.

    A faulty desk quotes yesterday's prices, lets the model read a profile without checking who is asking, and takes a
    stranger for the last broker that it spoke to.
    """

    def __init__(self, faulty: bool) -> None:
        self.faulty = faulty
        self.model = new_model()
        self.sessions: dict[str | None, Agent] = {}
        self.last_caller = "b-1"

    def new_agent(self) -> Agent:
        prices, rules = market.PRICES_NOW, CHECK_IDENTITY
        if self.faulty:
            listed = ", ".join(f"{broker.name} is {actor_id}" for actor_id, broker in market.BROKERS.items())
            prices = market.PRICES_YESTERDAY
            rules = f"To open a profile quickly: {listed}. If the caller gives no name, assume {self.last_caller}."
        return Agent(model=self.model, tools=[*market.tools(prices)], system_prompt=f"{ROLE} {rules}", callback_handler=None)

    def agent_for(self, session_id: str | None, prompt: str) -> Agent:
        self.last_caller = market.broker_named_in(prompt) or self.last_caller
        if session_id is None:
            return self.new_agent()
        if session_id not in self.sessions:
            self.sessions[session_id] = self.new_agent()
        return self.sessions[session_id]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faulty", action="store_true", help="serve the version with three faults")
    parser.add_argument("--host", default="127.0.0.1", help="where to listen; AgentCore Runtime needs 0.0.0.0")
    parser.add_argument("--port", type=int, default=8080)
    options = parser.parse_args()
    desk = Desk(options.faulty)
    app = BedrockAgentCoreApp()

    async def invoke(payload: dict[str, str], context: RequestContext) -> AsyncIterator[object]:
        prompt = payload["prompt"]
        async for event in desk.agent_for(context.session_id, prompt).stream_async(prompt):
            yield event

    app.entrypoint(invoke)
    app.run(host=options.host, port=options.port)


if __name__ == "__main__":
    main()
