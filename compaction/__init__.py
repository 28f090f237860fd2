"""The log's records, the view folded from them, and the layers that edit it. No I/O, SDK or UI."""
