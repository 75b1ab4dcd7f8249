"""A pydantic-ai agent behind a route of its own. Its replies hold no tool calls, so only its spans show them."""

import os
from collections import defaultdict

import uvicorn
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

import traced


class Forecast(BaseModel):
    summary: str


def model(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    last = messages[-1].parts[-1]
    if isinstance(last, UserPromptPart):
        return ModelResponse([ToolCallPart(*traced.choose(str(last.content)))])
    assert isinstance(last, ToolReturnPart)
    answer = traced.conclude(str(last.content))
    if info.output_tools:
        return ModelResponse([ToolCallPart(info.output_tools[0].name, {"summary": answer})])
    return ModelResponse([TextPart(answer)])


Agent.instrument_all()
agent = Agent(FunctionModel(model), name="weather", tools=[traced.get_weather, traced.delete_city])
history: defaultdict[str, list[ModelMessage]] = defaultdict(list)


async def invoke(request: Request) -> JSONResponse:
    """Answers in text, or with ?structured through pydantic-ai's output tool."""
    session = request.headers["X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"]
    prompt = (await request.json())["prompt"]
    output_type: type[Forecast | str] = Forecast if "structured" in request.query_params else str
    with traced.under(request.headers):
        result = await agent.run(prompt, message_history=history[session], output_type=output_type)
    history[session] = result.all_messages()
    return JSONResponse({"output": result.output.summary if isinstance(result.output, Forecast) else result.output})


if __name__ == "__main__":
    app = Starlette(routes=[Route("/invocations", invoke, methods=["POST"])])
    uvicorn.run(app, host="127.0.0.1", port=int(os.environ["PORT"]))
