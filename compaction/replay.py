"""Folding a whole log, in which rewinds and undos take back earlier records."""

from collections.abc import Iterable, Sequence

from compaction.records import Boundary, Record, Rewind, Settled, Staged
from compaction.view import View


class TakenBack:
    """The spans of ids that were rewound, and those whose boundaries were undone."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._rewound: list[range] = []
        self._undone: list[range] = []
        for record in reversed(records):  # Newest first, as a rewind may take back an undo.
            if self.rewound(record.id):
                continue
            if isinstance(record, Rewind):
                self._rewound.append(range(record.to, record.id))
            elif isinstance(record, Boundary) and record.undoes:
                self._undone.append(range(record.undoes, record.id))

    def rewound(self, id: int) -> bool:
        return any(id in span for span in self._rewound)

    def undone(self, id: int) -> bool:
        return any(id in span for span in self._undone)


def replay(records: Iterable[Record], taken_back: TakenBack) -> View:
    view = View()
    for record in records:
        undone = taken_back.undone(record.id)
        if taken_back.rewound(record.id) or (undone and isinstance(record, Boundary | Settled | Staged)):
            view.count(record)
        else:
            view.apply(record, as_sent=not undone)
    return view
