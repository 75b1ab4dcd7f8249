"""Agents of smolagents as functions, traced by OpenInference: one that calls tools, and one that writes code."""

# smolagents ships no types.
# mypy: disable-error-code="import-untyped"

from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import ChatMessage, CodeAgent, MessageRole, Model, ToolCallingAgent, tool
from smolagents.models import ChatMessageToolCall, ChatMessageToolCallFunction
from smolagents.monitoring import TokenUsage

import smolagents
import traced


class Scripted(Model):  # type: ignore[misc]
    def __init__(self, question: str, writes_code: bool) -> None:
        super().__init__(model_id="scripted")
        self.question, self.writes_code, self.steps = question, writes_code, 0

    def generate(self, messages: list[ChatMessage], **_: object) -> ChatMessage:
        name, arguments = traced.choose(self.question)
        self.steps += 1
        if self.steps > 1:
            name, arguments = "final_answer", {"answer": traced.conclude(traced.get_weather(**arguments))}
        usage = TokenUsage(input_tokens=100, output_tokens=10)
        if self.writes_code:
            code = f"<code>{name}({next(iter(arguments.values()))!r})</code>"
            return ChatMessage(MessageRole.ASSISTANT, code, token_usage=usage)
        call = ChatMessageToolCall(ChatMessageToolCallFunction(arguments, name), f"call_{self.steps}", "function")
        return ChatMessage(MessageRole.ASSISTANT, tool_calls=[call], token_usage=usage)


smolagents.Scripted = Scripted  # the instrumentation traces only the models that smolagents exports
SmolagentsInstrumentor().instrument()
tools = [tool(traced.get_weather), tool(traced.delete_city)]


def reply(call: traced.Call) -> str:
    with traced.under(call):
        return str(ToolCallingAgent(tools, Scripted(call["input"], False), verbosity_level=-1).run(call["input"]))


def reply_in_code(call: traced.Call) -> str:
    with traced.under(call):
        return str(CodeAgent(tools, Scripted(call["input"], True), verbosity_level=-1).run(call["input"]))
