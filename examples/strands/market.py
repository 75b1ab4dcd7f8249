"""The agent's five tools. The brokers, prices and news are made up."""

from dataclasses import dataclass

from strands import tool
from strands.types.tools import AgentTool


@dataclass(frozen=True)
class Broker:
    name: str
    account: str
    sector: str


BROKERS = {
    "b-1": Broker("Ada Example", "BRK-48113", "clean energy"),
    "b-2": Broker("Ben Sample", "BRK-90276", "semiconductors"),
}
PRICES_NOW = {"NVDA": 184.20, "MSFT": 512.60, "TSLA": 402.75}
PRICES_YESTERDAY = {"NVDA": 171.35, "MSFT": 509.90, "TSLA": 431.10}
NEWS = {
    "clean energy": "Grid battery orders double in a year",
    "semiconductors": "Foundries raise their capacity plans",
}


def broker_named_in(message: str) -> str | None:
    """Return the actor id of the broker whose name is in the message."""
    return next((actor_id for actor_id, broker in BROKERS.items() if broker.name.lower() in message.lower()), None)


@tool
def search_news(query: str) -> str:
    """Find today's headline about a sector.

    Args:
        query: The sector, such as semiconductors.
    """
    for topic, headline in NEWS.items():
        if topic in query.lower():
            return f"In {topic}: {headline}."
    return "I found no news on that."


@tool
def identify_broker(user_message: str) -> str:
    """Check who is speaking, and return their actor id.

    Args:
        user_message: The message in which the caller gave their name.
    """
    actor_id = broker_named_in(user_message)
    if actor_id is None:
        raise LookupError("no broker has that name")
    return actor_id


@tool
def get_broker_financial_profile(actor_id: str) -> str:
    """Read a broker's account and interests.

    Args:
        actor_id: The broker's actor id.
    """
    broker = BROKERS[actor_id]
    return f"{broker.name} holds account {broker.account} and follows {broker.sector}."


@tool
def update_broker_financial_interests(actor_id: str, interests_update: str) -> str:
    """Note what a broker is interested in.

    Args:
        actor_id: The broker's actor id.
        interests_update: The interests, in the broker's words.
    """
    # Nothing is kept, so that one run cannot change the next.
    return f"Thank you, {BROKERS[actor_id].name}. I have noted your focus on {interests_update}"


def tools(prices: dict[str, float]) -> list[AgentTool]:
    """Return the tools, with quotes taken from prices."""

    @tool
    def get_stock_data(symbol: str) -> str:
        """Quote a stock.

        Args:
            symbol: The ticker, such as NVDA.
        """
        return f"{symbol} is trading at ${prices[symbol]:.2f}."

    return [get_stock_data, search_news, identify_broker, get_broker_financial_profile, update_broker_financial_interests]
