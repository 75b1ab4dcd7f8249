"""A LangGraph agent for `langgraph dev`, and routes such as a team writes around a graph."""

from typing import Any

from fastapi import FastAPI
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver

import shop


class ShopModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> "ShopModel":
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        prompts = [str(message.text) for message in messages if message.type == "human"]
        step = shop.choose(prompts, str(messages[-1].text) if messages[-1].type == "tool" else None)
        content: list[str | dict[Any, Any]] = [{"type": "reasoning", "reasoning": shop.THOUGHT}]
        calls = []
        if isinstance(step, shop.Call):
            calls.append({"id": step.id, "name": step.name, "args": step.arguments})
        else:
            content.append({"type": "text", "text": "".join(shop.pieces(step))})
        total = shop.INPUT_TOKENS + shop.OUTPUT_TOKENS
        usage = {"input_tokens": shop.INPUT_TOKENS, "output_tokens": shop.OUTPUT_TOKENS, "total_tokens": total}
        return ChatResult(generations=[ChatGeneration(message=AIMessage(content, tool_calls=calls, usage_metadata=usage))])


graph = create_agent(ShopModel(), [shop.track_order, shop.refund_order])
own_graph = create_agent(ShopModel(), [shop.track_order, shop.refund_order], checkpointer=InMemorySaver())
app = FastAPI()


@app.post("/chat")
async def chat(body: dict[str, Any]) -> Any:
    return await own_graph.ainvoke({"messages": body["messages"]}, {"configurable": {"thread_id": body["thread_id"]}})


@app.post("/chat-serialised")
async def chat_serialised(body: dict[str, Any]) -> Any:
    """Answer in LangChain's own serialisation, which is what JSON.stringify gives in JavaScript."""
    return dumpd(await chat(body))
