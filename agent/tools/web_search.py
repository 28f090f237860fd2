"""The API's own web search, in a request of its own.

Its results are encrypted and must be sent back untouched for ever, so they stay out of the conversation.
What comes back is plain text, which compacts like any other result.
"""

from msgspec import Struct

from agent import wire
from agent.caller import Caller
from agent.failures import Failure
from compaction.blocks import Foreign
from tools.base import Access, Context, Output, Tool, ToolError
from tools.text import count
from tools.workspace import Workspace

_SERVER_TOOL = {
    "type": "web_search_20260318",
    "name": "web_search",
    "max_uses": 5,
    "allowed_callers": ["direct"],
}
_SYSTEM = "Search the web for the user's query. Report what the results say, concisely, with exact names and versions."
_OUTPUT_CAP = 16_000


class SearchArguments(Struct):
    query: str


class WebSearch(Tool[SearchArguments]):
    name = "WebSearch"
    description = "Search the web. Returns a digest of the results, and their addresses for WebFetch."
    arguments = SearchArguments
    parallel = True

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def subject(self, args: SearchArguments, workspace: Workspace) -> str:
        return args.query

    async def access(self, args: SearchArguments, workspace: Workspace) -> Access:
        return Access(external=True, preview=args.query)

    async def run(self, args: SearchArguments, context: Context) -> Output:
        messages = [{"role": "user", "content": [wire.text(args.query)]}]
        prompt = {"system": _SYSTEM, "tools": [_SERVER_TOOL], "messages": messages}
        try:
            completion = await self._caller.complete(
                prompt, min(_OUTPUT_CAP, self._caller.model.max_output), attempts=3
            )
        except Failure as failure:
            raise ToolError(f"The search failed: {failure}. If you know an address, use WebFetch.") from None
        self._caller.spend("search", completion)
        foreign = [block.wire for block in completion.blocks() if isinstance(block, Foreign)]
        found = [block.get("content") for block in foreign if block.get("type") == "web_search_tool_result"]
        if not any(isinstance(results, list) for results in found):
            # Without a search, the text would be the model's own memory passed off as the web.
            raise ToolError(
                f"This server ran no search{f' ({found[0]})' if found else ''}. Use WebFetch instead."
            )
        pages = {
            page.get("url"): page.get("title")
            for results in found
            if isinstance(results, list)
            for page in results
        }
        sources = "\n".join(f"- {title}: {url}" for url, title in pages.items())
        return Output(f"{completion.text}\n\n{sources}", count(len(pages), "result"), empty=not pages)
