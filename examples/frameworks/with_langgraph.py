"""A LangGraph agent: its task is on standard input, and its answer goes to standard output."""

# mypy: disable-error-code="import-not-found"

import asyncio
import os
import sys

from file_tools import edit_file, write_file
from langchain_core.messages import BaseMessage
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

# A call may wait for an approval.
PATIENCE_SECONDS = 86_400


async def main() -> None:
    gateway = MultiServerMCPClient(
        {
            "company": {
                "transport": "streamable_http",
                "url": os.environ["REMIT_MCP_URL"],
                "headers": {"Authorization": f"Bearer {os.environ['REMIT_RUN_TOKEN']}"},
                "sse_read_timeout": PATIENCE_SECONDS,
            }
        }
    )
    tools = [write_file, edit_file, *await gateway.get_tools()]
    # It reads OPENAI_BASE_URL and OPENAI_API_KEY.
    model = ChatOpenAI(model="default").bind_tools(tools)

    async def think(state: MessagesState) -> dict[str, list[BaseMessage]]:
        return {"messages": [await model.ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState)
    graph.add_node("think", think)
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "think")
    graph.add_conditional_edges("think", tools_condition)
    graph.add_edge("tools", "think")
    state = await graph.compile().ainvoke({"messages": [("user", sys.stdin.read())]})
    print(state["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(main())
