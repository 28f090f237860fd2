"""The Write tool."""

from tools.change import FileArguments, FileChanger, Revision
from tools.document import Document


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
        return Revision(current.rewritten(args.content), "Written.")
