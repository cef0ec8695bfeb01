"""Every domain that is known by its log."""

from armor.domains.awkward import AWKWARD
from armor.domains.innocent import INNOCENT
from armor.domains.ordinary import ORDINARY

EXPORTS = ORDINARY | AWKWARD | INNOCENT
