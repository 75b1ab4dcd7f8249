"""A pydantic-ai agent behind its AG-UI adapter."""

import json
import os
from collections.abc import AsyncIterator

import uvicorn
from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import (
    AgentInfo,
    DeltaThinkingCalls,
    DeltaThinkingPart,
    DeltaToolCall,
    DeltaToolCalls,
    FunctionModel,
)
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

import shop


async def script(messages: list[ModelMessage], info: AgentInfo) -> AsyncIterator[str | DeltaToolCalls | DeltaThinkingCalls]:
    parts = [part for message in messages for part in message.parts]
    prompts = [str(part.content) for part in parts if isinstance(part, UserPromptPart)]
    step = shop.choose(prompts, str(parts[-1].content) if isinstance(parts[-1], ToolReturnPart) else None)
    yield {0: DeltaThinkingPart(content=shop.THOUGHT)}
    if isinstance(step, shop.Call):
        yield {1: DeltaToolCall(step.name, json.dumps(step.arguments), tool_call_id=step.id)}
    else:
        for piece in shop.pieces(step):
            yield piece


agent = Agent(FunctionModel(stream_function=script), tools=[shop.track_order, shop.refund_order])


async def run(request: Request) -> Response:
    return await AGUIAdapter.dispatch_request(request, agent=agent)


uvicorn.run(Starlette(routes=[Route("/agent", run, methods=["POST"])]), host="127.0.0.1", port=int(os.environ["PORT"]))
