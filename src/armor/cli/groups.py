"""Groups of options that several commands share."""

from typing import Annotated, TypeAlias

from cyclopts import Parameter

from armor.logs.options import Reading
from armor.logs.question import Question

ReadingOptions: TypeAlias = Annotated[Reading | None, Parameter(name="*", group="Reading the log")]
QuestionOptions: TypeAlias = Annotated[Question | None, Parameter(name="*", group="The question")]

BAR = Parameter(name="*", group="The bar")
METHOD = Parameter(name="*", group="The method")
