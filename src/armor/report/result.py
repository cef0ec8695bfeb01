"""What every job's result can do: print itself, and become JSON, a data frame or a picture."""

from __future__ import annotations

from abc import ABC, abstractmethod
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar

from armor.extras import require
from armor.report.charts import Chart
from armor.report.plots import plotted
from armor.report.text import plain
from armor.result import as_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame  # type: ignore[import-untyped]
    from rich.console import RenderableType


class Result(ABC):
    """The base of a dataclass with `repr=False`."""

    _leading: ClassVar[tuple[str, ...]]  # the attributes that `repr` shows

    @abstractmethod
    def __rich__(self) -> RenderableType: ...

    def _chart(self) -> Chart:
        """The main figures, as estimates and bounds. A result may replace `plot` instead."""
        raise NotImplementedError

    def _rows(self) -> list[dict[str, Any]]:
        return [scalars(self)]

    def __str__(self) -> str:
        return plain(self.__rich__())

    def __repr__(self) -> str:
        values = ((name, getattr(self, name)) for name in self._leading)
        shown = (f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v!r}" for k, v in values)
        return f"{type(self).__name__}({', '.join(shown)})"

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return as_json(self)

    def to_frame(self) -> DataFrame:
        """The main figures as a pandas data frame."""
        require("pandas", "A data frame", "pandas")
        from pandas import DataFrame

        return DataFrame(self._rows())

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """Draw the main figures: into a file such as a .png or an .svg, or else with pyplot."""
        return plotted(self._chart(), path)


def scalars(record: Any) -> dict[str, Any]:
    """A dataclass's fields that fit in one cell each."""
    return {k: v for k, v in as_json(record).items() if not isinstance(v, dict | list)}
