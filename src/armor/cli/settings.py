"""--config: options from a TOML file."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from cyclopts import App, ArgumentCollection
from cyclopts.config import Dict

from armor.errors import InputError, suggest


@dataclass(frozen=True)
class Settings:
    """Keys at the top serve every command that has such an option; `[improve]` serves only that."""

    path: Path
    commands: Collection[str]

    def __call__(self, app: App, chain: tuple[str, ...], arguments: ArgumentCollection) -> None:
        if not chain:
            return
        document, hints = self._document(), _hints(arguments)
        own = self._options(document.get(chain[0], {}))
        shared = self._options({k: v for k, v in document.items() if k not in self.commands})
        self._check(own, hints)
        if not shared.keys() <= hints.keys():
            self._check(shared, self._every_option())
        options = {
            name: ",".join(map(str, value))
            if isinstance(value, list) and hints[name] in (str, str | None)
            else value
            for name, value in (shared | own).items()
            if name in hints
        }
        Dict(options, source=str(self.path), use_commands_as_keys=False)(app, chain, arguments)

    def _document(self) -> dict[str, Any]:
        import tomllib

        from armor.tables.files import decoded, read_bytes

        try:
            return tomllib.loads(decoded(read_bytes(self.path), str(self.path)))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            cure = 'Write lines like reward = "bought".'
            raise InputError(f"It is not TOML: {error}.", cure, file=str(self.path)) from None

    def _options(self, table: Any) -> dict[str, Any]:
        if not isinstance(table, dict):
            raise InputError(
                "A command's name is used as a key.",
                "Write it as a heading, like [improve].",
                file=str(self.path),
            )
        return {name.lower().replace("_", "-"): value for name, value in table.items()}

    def _check(self, options: Collection[str], known: Collection[str]) -> None:
        """A misspelt `delta` must not pass for the default."""
        for name in options:
            if name not in known:
                raise InputError(
                    f"There is no option {name!r}.", suggest(name, known), file=str(self.path)
                )

    def _every_option(self) -> list[str]:
        runs = (import_module(f"armor.cli.{name}").run for name in self.commands)
        apps = (App(default_command=run) for run in runs)
        return [name for app in apps for name in _hints(app.assemble_argument_collection())]


def _hints(arguments: ArgumentCollection) -> dict[str, Any]:
    names = ((name, argument.hint) for argument in arguments for name in argument.names)
    return {name.removeprefix("--"): hint for name, hint in names if name.startswith("--")}
