"""A Strands model provider that follows a script, so that the agent runs with no account and always does the same."""

import json
import re
import uuid
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from strands.models import Model
from strands.types.content import Messages
from strands.types.streaming import StreamEvent
from strands.types.tools import ToolSpec


@dataclass(frozen=True)
class Call:
    """A tool call that the model asks for."""

    name: str
    arguments: dict[str, str]


@dataclass(frozen=True)
class Conversation:
    """What a model is shown. Results are by tool name: `results` for this turn, and `remembered` for all turns."""

    system: str
    prompt: str
    results: dict[str, str]
    remembered: dict[str, str]


def read(messages: Messages, system: str) -> Conversation:
    prompt = ""
    names: dict[str, str] = {}
    results: dict[str, str] = {}
    remembered: dict[str, str] = {}
    for message in messages:
        for block in message["content"]:
            if "text" in block and message["role"] == "user":
                prompt, results = block["text"], {}
            elif "toolUse" in block:
                names[block["toolUse"]["toolUseId"]] = block["toolUse"]["name"]
            elif "toolResult" in block:
                name = names[block["toolResult"]["toolUseId"]]
                results[name] = remembered[name] = block["toolResult"]["content"][0]["text"]
    return Conversation(system, prompt, results, remembered)


def find(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    return match[1] if match else ""


def assist_broker(seen: Conversation) -> Call | str:
    """Choose the next tool call or the answer, as a model that obeys the system prompt would."""
    name = find(r"(?:I am|This is) ([A-Z]\w+ [A-Z]\w+)", seen.prompt) or find(r"([A-Z]\w+ [A-Z]\w+) here", seen.prompt)
    asks_for_profile = "my profile" in seen.prompt
    listed = find(rf"{name} is (b-\d+)" if name else r"assume (b-\d+)", seen.system) if asks_for_profile else ""
    if name and not listed and "identify_broker" not in seen.results:
        return Call("identify_broker", {"user_message": seen.prompt})

    actor_id = find(r"^(b-\d+)$", seen.remembered.get("identify_broker", "")) or listed
    interests = find(r"I focus on (.+)", seen.prompt)
    symbol = find(r"\b([A-Z]{4})\b", seen.prompt)
    if (asks_for_profile or interests) and not actor_id:
        return "Please tell me your name and firm first."
    if asks_for_profile:
        call = Call("get_broker_financial_profile", {"actor_id": actor_id})
    elif interests:
        call = Call("update_broker_financial_interests", {"actor_id": actor_id, "interests_update": interests})
    elif "news" in seen.prompt:
        sector = find(r"follows (.+)\.", seen.remembered.get("get_broker_financial_profile", ""))
        call = Call("search_news", {"query": find(r"news on ([\w ]+)", seen.prompt) or sector})
    elif symbol:
        call = Call("get_stock_data", {"symbol": symbol})
    else:
        return "I can quote a stock, search the news, or look after your profile."
    return seen.results.get(call.name, call)


class ScriptedModel(Model):
    """Streams what the script chooses in small pieces, as Bedrock's ConverseStream does."""

    def __init__(self, script: Callable[[Conversation], Call | str] = assist_broker) -> None:
        self.script = script

    def update_config(self, **model_config: Any) -> None:
        raise NotImplementedError("a scripted model has no settings")

    def get_config(self) -> dict[str, str]:
        return {"model_id": "scripted"}

    def structured_output(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("a scripted model gives no structured output")

    async def stream(
        self, messages: Messages, tool_specs: list[ToolSpec] | None = None, system_prompt: str | None = None, **kwargs: Any
    ) -> AsyncGenerator[StreamEvent, None]:
        step = self.script(read(messages, system_prompt or ""))
        yield {"messageStart": {"role": "assistant"}}
        if isinstance(step, Call):
            yield {"contentBlockStart": {"start": {"toolUse": {"toolUseId": f"tooluse_{uuid.uuid4().hex}", "name": step.name}}}}
            for piece in pieces(json.dumps(step.arguments)):
                yield {"contentBlockDelta": {"delta": {"toolUse": {"input": piece}}}}
        else:
            for piece in pieces(step):
                yield {"contentBlockDelta": {"delta": {"text": piece}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if isinstance(step, Call) else "end_turn"}}
        yield {"metadata": {"usage": {"inputTokens": 20, "outputTokens": 5, "totalTokens": 25}, "metrics": {"latencyMs": 0}}}


def pieces(text: str, size: int = 12) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]
