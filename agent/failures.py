"""Why a call failed. Servers agree on neither status codes nor shapes, so it is told from the whole body."""

import re
import time
from collections.abc import Mapping
from typing import Any, Literal

from agent.hygiene import cleaned

Kind = Literal["passing", "unreachable", "too long", "too large", "media", "thinking", "invalid", "final"]

_BUSY = (408, 409, 429, 503, 529)  # These say nothing of the request, whatever their words.
_STATUS_IN_STREAM = {
    r"overloaded|rate_limit|throttl": 529,
    r"authentication_error": 401,
    r"billing_error|permission_error": 402,
    r"request_too_large": 413,
    r"invalid_request|validationexception": 400,
}
_TOO_LONG = re.compile(
    r"prompt is too long|prompt[ _]too[ _]long|input is too long|exceed context limit|exceed_context_size"
    r"|exceeds the available context|maximum context length|contextwindowexceeded|context_length_exceeded"
    r"|exceeded max context length|no user query found"
)
_LIMIT = re.compile(
    r"tokens > (\d+) maximum|\+ \d+ > (\d+)|context size \((\d+) tokens|maximum context length is (\d+)|n_ctx\W+(\d+)"
)
_MEDIA = re.compile(r"\b(images?|image_url|pdfs?|document|media_type|multimodal|vision)\b")
_NO_VISION = re.compile(
    r"image input|mmproj|multimodal|failed to load image"
)  # Local servers say it with a 500.
_THINKING = re.compile(r"bound to a different conversation|invalid `?signature|thinking.{0,30} blocks?\b")
_SPEND_CAP = re.compile(r"spend[_ ]limit|insufficient_quota|budget_exceeded")
_ACCOUNT = re.compile(r"credit balance|billing_error|usage limits|organization has been disabled")
_NO_MODEL = re.compile(r"\bmodel\b.{0,80}(not found|not exist|is invalid)|(invalid|unknown) model")


class Failure(Exception):
    def __init__(self, kind: Kind, message: str, limit: int = 0, retry_after: float | None = None) -> None:
        super().__init__(cleaned(message))
        self.kind = kind
        self.limit = limit  # The window, where a server that finds the prompt too long gives it away.
        self.retry_after = retry_after


def classify(status: int, body: Any, headers: Mapping[str, str], model: str, credentials: str) -> Failure:
    """`status` is 200 for an error inside a stream. `credentials` names what to check if they are refused."""
    said, message = str(body).lower(), _message_in(body) or f"HTTP {status}"
    cause = message if status == 200 else f"{status} {message}"
    if status == 200:
        status = next((code for words, code in _STATUS_IN_STREAM.items() if re.search(words, said)), 500)
    if status not in _BUSY and _TOO_LONG.search(said):
        limit = _LIMIT.search(re.sub(r"(?<=\d),(?=\d{3})", "", said))
        return Failure("too long", message, int(next(filter(None, limit.groups()))) if limit else 0)
    if status == 413:
        return Failure("too large", message)
    if status == 401:
        return Failure("final", f"The server did not accept the API key: check {credentials}.")
    if status < 400:
        return Failure("final", f"The server has moved to {headers.get('location')}: check the base URL.")
    if status == 500 and _NO_VISION.search(said):
        return Failure("media", message)
    if status in _BUSY or status >= 500:
        if _SPEND_CAP.search(said) or headers.get("x-should-retry") == "false":
            return Failure("final", f"The server refused the request: {message}")
        return Failure("passing", cause, retry_after=_retry_after(headers))
    # A 403 that is a web page comes from a firewall, which objects to something in the request.
    if status == 402 or (status == 403 and isinstance(body, dict | list)) or _ACCOUNT.search(said):
        return Failure("final", f"The server refused the request: {message}")
    if status == 404 or _NO_MODEL.search(said):
        return Failure(
            "final", f"The server does not know the model {model}: check its name and the base URL."
        )
    if _THINKING.search(said):
        return Failure("thinking", message)
    return Failure("media" if _MEDIA.search(message.lower()) else "invalid", message)


def _message_in(body: Any) -> str:
    """The part meant for people."""
    body = body[0] if body and isinstance(body, list) else body  # Vertex wraps it.
    error = body.get("error", body) if isinstance(body, dict) else body
    message = error.get("message", error) if isinstance(error, dict) else error
    words: str = cleaned(
        re.sub(r"</?[a-zA-Z!][^<>]*>", " ", body) if isinstance(body, str) else str(message or "")
    )
    return " ".join(words.split())[:400]


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        return float(headers.get("retry-after-ms", 0)) / 1000 or float(headers["retry-after"])
    except (KeyError, ValueError):
        date = parsedate_tz(headers.get("retry-after"))
        return mktime_tz(date) - time.time() if date else None
