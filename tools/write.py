"""The Write tool."""

from tools.change import FileArguments, FileChanger, Revision
from tools.document import Document, with_lf


class WriteArguments(FileArguments):
    content: str


class Write(FileChanger[WriteArguments]):
    name = "Write"
    description = (
        "Create a file, with its folders, or replace one that you have Read. Prefer Edit for changes."
    )
    arguments = WriteArguments

    def revise(self, args: WriteArguments, current: Document | None) -> Revision:
        if current is None:
            return Revision(args.content.encode(), "Created.")
        # The model never saw the file's BOM or line endings, so it cannot be expected to repeat them.
        return Revision(current.replaced([0], current.text, with_lf(args.content)), "Written.")
