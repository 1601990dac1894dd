"""The types in public signatures."""

from collections.abc import Sequence

OutputSize = int | Sequence[int | None]
