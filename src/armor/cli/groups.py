"""Groups of options that several commands share."""

from typing import Annotated, TypeAlias

from cyclopts import Parameter

from armor.logs.options import Reading, Sharding
from armor.logs.question import Question

ReadingOptions: TypeAlias = Annotated[Reading | None, Parameter(name="*", group="Reading the log")]
QuestionOptions: TypeAlias = Annotated[Question | None, Parameter(name="*", group="The question")]
ShardingOptions: TypeAlias = Annotated[Sharding | None, Parameter(name="*", group="Large logs")]
Scheduler: TypeAlias = Annotated[
    str | None, Parameter(group="Large logs", help="The address of a Dask scheduler to work on.")
]

BAR = Parameter(name="*", group="The bar")
METHOD = Parameter(name="*", group="The method")
