"""How quick the installed command is: beside pi, and on large inputs beside small ones."""
