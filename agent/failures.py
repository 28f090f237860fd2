"""Why a call failed. Servers agree on neither status codes nor shapes, so it is told from the whole body."""

import re
from typing import Literal

Kind = Literal["passing", "unreachable", "too long", "too large", "media", "thinking", "invalid", "final"]

_TOO_LONG = re.compile(
    r"prompt is too long|prompt[ _]too[ _]long|input is too long|exceed context limit|exceed_context_size"
    r"|exceeds the available context|maximum context length|contextwindowexceeded|context_length_exceeded"
    r"|exceeded max context length|no user query found"
)
_LIMIT = re.compile(
    r"tokens > (\d+) maximum|\+ \d+ > (\d+)|context size \((\d+) tokens|maximum context length is (\d+)|n_ctx\W+(\d+)"
)
_MEDIA = re.compile(r"\bimages?\b|\bpdf\b|\bdocument\b|media_type|multimodal|mmproj")
_THINKING = re.compile(r"bound to a different conversation|invalid `?signature|thinking.{0,30} blocks?\b")
_BILLING = re.compile(r"spend[_ ]limit|credit balance|billing|usage limits")
_NO_MODEL = re.compile(r"\bmodel\b.{0,80}(not found|not exist|is invalid)|(invalid|unknown) model")


class Failure(Exception):
    def __init__(self, kind: Kind, message: str, limit: int = 0, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.limit = limit  # The window, where a server that finds the prompt too long gives it away.
        self.retry_after = retry_after


def classify(status: int, body: str, message: str, model: str, retry_after: float | None = None) -> Failure:
    """`status` is 200 for an error inside a stream. `message` is the part of the body meant for people."""
    said = body.lower()
    message = " ".join(message.split())[:400] or f"HTTP {status}"
    if _TOO_LONG.search(said):
        limit = _LIMIT.search(re.sub(r"(?<=\d),(?=\d{3})", "", said))
        return Failure("too long", message, int(next(filter(None, limit.groups()))) if limit else 0)
    if status == 413:
        return Failure("too large", message)
    if status == 401 or "authentication_error" in said:
        return Failure("final", "The server did not accept the API key: check ANTHROPIC_API_KEY.")
    if status == 404 or (status == 400 and _NO_MODEL.search(said)):
        return Failure(
            "final", f"The server does not know the model {model}: check its name and the base URL."
        )
    if status in (402, 403) or (status < 500 and _BILLING.search(said) and retry_after is None):
        return Failure("final", f"The server refused the request: {message}")
    if status in (200, 400, 422, 500) and _MEDIA.search(message.lower()):
        return Failure("media", message)
    if status in (408, 409, 429) or status >= 500 or (status == 200 and "invalid_request" not in said):
        return Failure(
            "passing", message if status == 200 else f"{status} {message}", retry_after=retry_after
        )
    return Failure("thinking" if _THINKING.search(said) else "invalid", message)
