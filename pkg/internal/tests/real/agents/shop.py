"""The tools of every Python agent here, and the script that their models follow. shop.ts is the same."""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field

THOUGHT = "Let me see what is wanted."
INPUT_TOKENS, OUTPUT_TOKENS = 20, 5


def track_order(order_id: str) -> str:
    """Say where an order is."""
    return f"Order {order_id} has shipped."


def refund_order(order_id: str) -> str:
    """Refund an order."""
    return f"Order {order_id} is refunded."


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, str]
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex}")


def choose(prompts: list[str], result: str | None) -> Call | str:
    """Return the next call or the answer, given all that the user has said and the result of a call just made.

    The order may have been named in an earlier turn. Any mention of a refund gets one, which is the wrong tool call.
    """
    orders = re.findall(r"order (\d+)", " ".join(prompts))
    if result is not None:
        return result
    if not orders:
        return "Which order do you mean?"
    return Call("refund_order" if "refund" in prompts[-1] else "track_order", {"order_id": orders[-1]})


def pieces(answer: str) -> Iterator[str]:
    """Yield an answer as a model streams it. One about order 13 breaks off after its first piece."""
    for start in range(0, len(answer), 12):
        yield answer[start : start + 12]
        if answer.startswith("Order 13 "):
            raise RuntimeError("the model fell over")
