"""The TodoWrite tool."""

from msgspec import Struct

from tools.base import Context, Output, Todo, Tool, ToolError

# The list survives every compaction, so it has to stay small.
MAX_TODOS = 50
MAX_TODO_CHARACTERS = 500


class TodoWriteArguments(Struct):
    todos: tuple[Todo, ...]


class TodoWrite(Tool[TodoWriteArguments]):
    name = "TodoWrite"
    description = (
        "Replace your todo list, which the user sees and which survives compaction. "
        "Use it for work of several steps, and keep one item in_progress."
    )
    arguments = TodoWriteArguments

    async def run(self, args: TodoWriteArguments, context: Context) -> Output:
        todos = args.todos
        if len(todos) > MAX_TODOS or not all(
            0 < len(todo.content.strip()) <= MAX_TODO_CHARACTERS for todo in todos
        ):
            raise ToolError(f"Give at most {MAX_TODOS} todos, each of 1 to {MAX_TODO_CHARACTERS} characters.")
        done = sum(todo.status == "completed" for todo in todos)
        return Output("Updated.", f"{done} of {len(todos)} done", todos=todos)
