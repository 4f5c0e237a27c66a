"""The branching graph of tests/bench/graph.rs in LangGraph, with each super-step checkpointed before the next.

It is called in its own process, with no server in front. It prints its runs a second.
"""

import asyncio
import operator
import os
import sys
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypedDict

import aiohttp
import uvloop
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Send
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

TOOL = sys.argv[1]
CLIENTS, WARM_UP, WINDOW = map(int, sys.argv[2:])


class State(TypedDict):
    n: int
    found: Annotated[list[int], operator.add]
    total: int


def build(http: aiohttp.ClientSession) -> StateGraph:
    def lookup(fixed: int | None) -> Callable[[dict[str, Any]], Awaitable[dict[str, list[int]]]]:
        async def node(state: dict[str, Any]) -> dict[str, list[int]]:
            async with http.post(TOOL, json={"key": state["key"] if fixed is None else fixed}) as response:
                return {"found": [(await response.json())["key"]]}

        return node

    async def join(state: State) -> dict[str, int]:
        return {"total": sum(state["found"]) + state["n"]}

    async def route(state: State) -> str | list[Send]:
        return "one" if state["total"] % 2 else [Send("many", {"key": key}) for key in range(1, 6)]

    graph = StateGraph(State)
    for name, key in [("a", 1), ("b", 2), ("c", 3), ("one", 0), ("many", None)]:
        graph.add_node(name, lookup(key))
    graph.add_node(join)
    for name in "abc":
        graph.add_edge(START, name)
    graph.add_edge(["a", "b", "c"], "join")
    graph.add_conditional_edges("join", route, ["one", "many"])
    return graph


async def client(graph: CompiledStateGraph, seconds: int) -> int:
    runs, end = 0, time.monotonic() + seconds
    while time.monotonic() < end:
        for n, found in [(0, 8), (1, 4)]:
            state = await graph.ainvoke({"n": n}, {"configurable": {"thread_id": str(uuid.uuid4())}}, durability="sync")
            assert len(state["found"]) == found
            runs += 1
    return runs


async def main() -> None:
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    pool = AsyncConnectionPool(os.environ["DATABASE_URL"], min_size=min(CLIENTS + 3, 20), kwargs=options, open=False)
    async with pool, aiohttp.ClientSession() as http:
        await AsyncPostgresSaver(pool).setup()
        # A saver has one lock, so each client gets its own.
        graphs = [build(http).compile(AsyncPostgresSaver(pool)) for _ in range(CLIENTS)]
        await asyncio.gather(*(client(graph, WARM_UP) for graph in graphs))
        started = time.monotonic()
        runs = sum(await asyncio.gather(*(client(graph, WINDOW) for graph in graphs)))
        print(runs / (time.monotonic() - started))


uvloop.run(main())
