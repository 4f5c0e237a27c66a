"""An agent of the OpenAI Agents SDK: its task is on standard input, and its answer goes to standard output."""

# mypy: disable-error-code="import-not-found"

import asyncio
import os
import sys

from agents import Agent, Runner, function_tool
from agents.mcp import MCPServerStreamableHttp
from file_tools import edit_file, write_file

# A call may wait for an approval.
PATIENCE_SECONDS = 86_400


async def main() -> None:
    async with MCPServerStreamableHttp(
        {
            "url": os.environ["REMIT_MCP_URL"],
            "headers": {"Authorization": f"Bearer {os.environ['REMIT_RUN_TOKEN']}"},
            "sse_read_timeout": PATIENCE_SECONDS,
        },
        client_session_timeout_seconds=PATIENCE_SECONDS,
    ) as gateway:
        # Its model client reads OPENAI_BASE_URL and OPENAI_API_KEY.
        agent = Agent(name="Clerk", tools=[function_tool(write_file), function_tool(edit_file)], mcp_servers=[gateway])
        result = await Runner.run(agent, sys.stdin.read())
    print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main())
