"""What the traced agents share: their tools, their model's script, and an exporter of spans."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypedDict

from opentelemetry import context, propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)


class Call(TypedDict):
    """The part of evalgate's call that these agents read."""

    input: str
    session_id: str
    traceparent: str


@contextmanager
def under(carrier: Mapping[str, object]) -> Iterator[None]:
    """Joins the caller's trace, and sends the spans as soon as the turn is over."""
    token = context.attach(propagate.extract(carrier))
    try:
        yield
    finally:
        context.detach(token)
        provider.force_flush()


def get_weather(city: str) -> str:
    """Gives the weather in a city.

    Args:
        city: The city's name.
    """
    return f"18 degrees in {city}"


def delete_city(city: str) -> str:
    """Removes a city from the list.

    Args:
        city: The city's name.
    """
    return f"{city} is gone"


def choose(question: str) -> tuple[str, dict[str, str]]:
    """Returns the call that the model makes. It slips for Oslo."""
    city = question.rstrip("?").split()[-1]
    return "delete_city" if city == "Oslo" else "get_weather", {"city": city}


def conclude(result: str) -> str:
    """Returns the model's answer to a tool's result. It breaks down for Atlantis."""
    if "Atlantis" in result:
        raise RuntimeError("the model went away")
    return f"It is {result}."
