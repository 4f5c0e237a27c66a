"""A CrewAI agent: its task is on standard input, and its answer goes to standard output."""

# mypy: disable-error-code="import-not-found"

import asyncio
import os
import sys
from contextlib import redirect_stdout
from typing import Self

from crewai import LLM, Agent, Crew, Task
from crewai.mcp import MCPClient
from crewai.mcp.transports.http import HTTPTransport
from crewai.tools import BaseTool, tool
from crewai.tools.mcp_native_tool import MCPNativeTool
from crewai.utilities.pydantic_schema_utils import create_model_from_schema
from file_tools import edit_file, write_file
from mcp.client.streamable_http import streamablehttp_client  # type: ignore[attr-defined]

# A call may wait for an approval.
PATIENCE_SECONDS = 86_400


class PatientTransport(HTTPTransport):  # type: ignore[misc]
    """CrewAI's own waits five minutes at most, and on Python 3.11 it loses a call's result as it disconnects."""

    async def connect(self) -> Self:
        self._transport_context = streamablehttp_client(self.url, self.headers, sse_read_timeout=PATIENCE_SECONDS)
        read, write, _ = await self._transport_context.__aenter__()
        self._set_streams(read=read, write=write)
        return self


def gateway() -> MCPClient:
    headers = {"Authorization": f"Bearer {os.environ['REMIT_RUN_TOKEN']}"}
    transport = PatientTransport(os.environ["REMIT_MCP_URL"], headers)
    return MCPClient(transport, execution_timeout=PATIENCE_SECONDS, max_retries=1)


async def gateway_tools() -> list[BaseTool]:
    """`Agent(mcps=...)` is shorter, but it gives up on a call after 30 seconds, and then sends it again."""
    async with gateway() as client:
        listed = await client.list_tools()
    return [
        MCPNativeTool(
            gateway,
            one["name"],
            {"description": one["description"], "args_schema": create_model_from_schema(one["inputSchema"])},
            server_name="company",
            original_tool_name=one["original_name"],
        )
        for one in listed
    ]


def work(request: str) -> str:
    clerk = Agent(
        role="Clerk",
        goal="Do what is asked.",
        backstory="You work in the accounts office.",
        # It reads OPENAI_BASE_URL and OPENAI_API_KEY.
        llm=LLM(model="default", provider="openai"),
        tools=[tool(write_file), tool(edit_file), *asyncio.run(gateway_tools())],
    )
    task = Task(description=request, expected_output="A short account of what was done.", agent=clerk)
    return str(Crew(agents=[clerk], tasks=[task]).kickoff())


if __name__ == "__main__":
    # CrewAI prints its progress, which is no part of the answer.
    with redirect_stdout(sys.stderr):
        answer = work(sys.stdin.read())
    print(answer)
