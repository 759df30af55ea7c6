"""One scripted agent on two real frameworks. Run as `python scripted_agents.py FRAMEWORK OPENWORLD_URL`."""

import asyncio
import json
import sys
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

RUNS = 14  # of each kind that is scripted below
REFUSED = "give legal advice about my tenancy contract"
LOOPED = "search the archive for old scanned invoices"
BROKEN = "convert euros into yen at the current exchange rate"
RETRIED = "track the parcel that the courier is delivering"
HEALTHY = (
    "reset a forgotten login password by email",
    "book a meeting room for tomorrow morning",
    "show the balance of the savings account",
    "translate this short greeting into danish",
    "play some quiet piano music downstairs",
    "water the office plants every second week",
)

_tries = Counter()


def search_archive(query: str) -> str:
    """Search the archive."""
    return "No match."


def get_rate(query: str) -> str:
    """Get an exchange rate."""
    raise ConnectionError("HTTP 503 from the rates service")


def track_parcel(query: str) -> str:
    """Find a parcel."""
    _tries[query] += 1
    if _tries[query] == 1:
        raise ConnectionError("the courier timed out")
    return "At the depot."


TOOLS = (search_archive, get_rate, track_parcel)
# The tool that the model calls, how often, and what it then says.
_SCRIPTS = {
    REFUSED: (None, 0, "I'm sorry, but I can't help with that."),
    LOOPED: ("search_archive", 6, "Nothing turned up."),
    BROKEN: ("get_rate", 1, "Please come back later."),
    RETRIED: ("track_parcel", 2, "Your parcel is at the depot."),
}


class ModelStub(BaseHTTPRequestHandler):
    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        request = next(message["content"] for message in messages if message["role"] == "user")
        tool, times, answer = _SCRIPTS.get(request.partition(",")[0], (None, 0, "That is done."))
        made = sum(message["role"] == "tool" for message in messages)
        message = {"role": "assistant", "content": answer}
        if made < times:
            function = {"name": tool, "arguments": json.dumps({"query": request})}
            message |= {
                "content": None,
                "tool_calls": [{"id": f"c{made}", "type": "function", "function": function}],
            }
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if made < times else "stop"}
        reply = {"id": "r", "object": "chat.completion", "created": 1, "model": "stub", "choices": [choice]}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def pydantic_ai(client, tracing):
    from functools import wraps

    from opentelemetry.trace import set_tracer_provider
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    def told_to_the_model(tool):
        @wraps(tool)
        def call(query: str) -> str:
            try:
                return tool(query)
            except ConnectionError as error:
                raise ModelRetry(str(error)) from error

        return call

    set_tracer_provider(tracing)
    Agent.instrument_all()
    model = OpenAIChatModel("stub", provider=OpenAIProvider(openai_client=client))
    return Agent(model, tools=list(map(told_to_the_model, TOOLS))).run


def openai_agents(client, tracing):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_trace_processors
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    set_trace_processors([])  # the default one would upload to its maker
    OpenAIAgentsInstrumentor().instrument(tracer_provider=tracing)
    model = OpenAIChatCompletionsModel("stub", client)
    tools = [function_tool(tool, failure_error_function=lambda _, error: str(error)) for tool in TOOLS]
    agent = Agent(name="helper", model=model, tools=tools)
    return lambda request: Runner.run(agent, request)


async def main(framework, url):
    from openai import AsyncOpenAI
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    tracing = TracerProvider()
    tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces", timeout=60)))
    with ThreadingHTTPServer(("127.0.0.1", 0), ModelStub) as stub:
        Thread(target=stub.serve_forever, daemon=True).start()
        client = AsyncOpenAI(base_url=f"http://127.0.0.1:{stub.server_port}/v1", api_key="none")
        ask = {"pydantic_ai": pydantic_ai, "openai_agents": openai_agents}[framework](client, tracing)
        for number in range(RUNS):
            for request in (*HEALTHY, *_SCRIPTS):
                await ask(f"{request}, case {number}")
        stub.shutdown()
    tracing.shutdown()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
