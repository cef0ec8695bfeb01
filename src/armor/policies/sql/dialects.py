"""What differs from one database to the next. In each template, `{x}` is the argument."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from armor.errors import InputError

DialectName: TypeAlias = Literal[
    "duckdb", "sqlite", "postgres", "mysql", "bigquery", "snowflake", "spark"
]

_ZONED = "{x} LIKE '%:%+%' OR {x} LIKE '%:%-%' OR {x} LIKE '%Z'"
_BACKSLASHED = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}
# SQLite has no hash function, so the id's characters are folded in one by one, with a squaring.
_FOLDED = """(WITH RECURSIVE armor_hash(rest, h) AS (
      SELECT {x} || 'armor', 1 UNION ALL
      SELECT SUBSTR(rest, 2), (h * h + 48271 * h + 69621 * UNICODE(rest)) % 2147483647
      FROM armor_hash WHERE rest <> ''
    ) SELECT h / 2147483647e0 FROM armor_hash WHERE rest = '')"""
_MD5 = "MD5(CONCAT('armor holdout ', {x}))"


@dataclass(frozen=True, kw_only=True)
class Dialect:
    double: str = "DOUBLE"
    uniform: str  # a fresh draw from [0, 1)
    text: str  # a column of any type, as text
    listing: str  # a column of text or of lists, as "a|b|c"
    number: str  # a column of numbers or text, as a double; text that is no number gives NULL
    seconds: str  # an ISO date, as seconds since 1970
    position: str  # a text's hash, in [0, 1)
    character: str = "CHR({code})"
    trim: str = "TRIM({x}, {characters})"
    composed: str = "{x}"  # Unicode's normal form C
    contains: str = "INSTR({x}, {part}) > 0"
    # A plain decimal, without the zeros that end it.
    shortened: str = (
        "CASE WHEN RTRIM(LTRIM({x}, '-0123456789'), '0123456789') = '.' "
        "AND LTRIM({x}, '-') NOT LIKE '0_%.%' AND LTRIM({x}, '-') NOT LIKE '.%' "
        "AND {x} NOT LIKE '_%-%' AND {x} NOT LIKE '%.' "
        "THEN RTRIM(RTRIM({x}, '0'), '.') ELSE {x} END"
    )
    concatenated: str = "CONCAT({x})"
    separator: str = ", "  # between the parts of `concatenated`
    step: str = "AS (\n{x}\n)"  # a step of the query, which the database must not fold into others
    # SQLite's guess at a step's rows shrinks with each step, until it joins without an index.
    underestimates: bool = False
    values: str = "({names}) AS (VALUES\n{rows}\n)"
    row: str = "({x})"
    escapes: Mapping[str, str] = field(default_factory=lambda: {"'": "''"})
    quote: str = '"'

    def literal(self, text: str) -> str:
        return "'" + _checked(text).translate(str.maketrans(dict(self.escapes))) + "'"

    def name(self, name: str) -> str:
        return self.quote + _checked(name).replace(self.quote, self.quote * 2) + self.quote

    def new_name(self, name: str) -> str:
        """For a column that the query adds."""
        return self.name(name)

    def characters(self, text: str) -> str:
        """For those that cannot be seen, and that an editor may change."""
        parts = [self.character.format(x=x, code=ord(x), utf8=x.encode().hex()) for x in text]
        return self.joined(*parts) if parts[1:] else parts[0]

    def joined(self, *texts: str) -> str:
        return self.concatenated.format(x=self.separator.join(texts))

    def table_of(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        """What follows a list's name in a WITH clause."""
        listed = ",\n".join("  " + self.row.format(x=", ".join(row)) for row in rows)
        return self.values.format(names=", ".join(names), rows=listed)


class _Postgres(Dialect):
    def new_name(self, name: str) -> str:
        return self.name(name.encode()[:63].decode(errors="ignore"))  # as the server would cut it


class _BigQuery(Dialect):
    def name(self, name: str) -> str:
        return "`" + self.literal(name)[1:-1].replace("`", "\\`") + "`"

    def new_name(self, name: str) -> str:
        return self.name(re.sub(r"[^\w&%=+:'<>#| -]", "_", name))

    def table_of(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        first = ", ".join(f"{value} AS {name}" for value, name in zip(rows[0], names, strict=True))
        others = (f"STRUCT({', '.join(row)})" for row in rows[1:])
        listed = ",\n  ".join([f"STRUCT({first})", *others])
        return f" AS (SELECT * FROM UNNEST([\n  {listed}\n]))"


class _Snowflake(Dialect):
    def name(self, name: str) -> str:
        """A name that needs no quotes is stored in capitals."""
        return super().name(name.upper() if re.fullmatch(r"[A-Za-z_][\w$]*", name, re.A) else name)


class _Spark(Dialect):
    def name(self, name: str) -> str:
        if "${" in name:
            raise InputError(f"Spark would read a variable in the name {name!r}.", "Rename it.")
        return super().name(name)


def _checked(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the text {text!r}.", "Remove its NUL character.")
    return text


def _shortened(matches: str) -> str:
    decimal = matches.replace("PATTERN", "'^-?(0|[1-9][0-9]*)[.][0-9]+$'")
    return f"CASE WHEN {decimal} THEN REGEXP_REPLACE({{x}}, '[.]?0*$', '') ELSE {{x}} END"


_MATERIALIZED = "AS MATERIALIZED (\n{x}\n)"
_FROM_VALUES = " AS (SELECT * FROM (VALUES\n{rows}\n) AS v({names}))"
DIALECTS: dict[str, Dialect] = {
    "duckdb": Dialect(
        uniform="RANDOM()",
        text="CAST({x} AS VARCHAR)",
        listing="CASE WHEN TYPEOF({x}) LIKE '%]' THEN ARRAY_TO_STRING("
        "TRY_CAST(CAST({x} AS VARCHAR) AS VARCHAR[]), '|') ELSE CAST({x} AS VARCHAR) END",
        number="TRY_CAST({x} AS DOUBLE)",
        seconds=f"CASE WHEN {_ZONED} THEN EPOCH(TRY_CAST({{x}} AS TIMESTAMPTZ)) "
        "ELSE EPOCH(TRY_CAST({x} AS TIMESTAMP)) END",
        position=f"CAST('0x' || SUBSTR({_MD5}, 1, 8) AS BIGINT) / 4294967296e0",
        composed="NFC_NORMALIZE({x})",
        step=_MATERIALIZED,
    ),
    "sqlite": Dialect(
        double="REAL",
        uniform="(RANDOM() & 9007199254740991) / 9007199254740992e0",
        text="CASE WHEN TYPEOF({x}) <> 'real' OR CAST(CAST({x} AS TEXT) AS REAL) = {x} "
        "THEN CAST({x} AS TEXT) WHEN CAST(PRINTF('%!.16g', {x}) AS REAL) = {x} "
        "THEN PRINTF('%!.16g', {x}) ELSE PRINTF('%!.17g', {x}) END",
        listing="CAST({x} AS TEXT)",
        number="CASE WHEN CAST({x} AS NUMERIC) = {x} THEN CAST({x} AS REAL) END",
        seconds="STRFTIME('%s', {x}) + STRFTIME('%f', {x}) - STRFTIME('%S', {x})",
        position=_FOLDED,
        character="CHAR({code})",
        concatenated="({x})",
        separator=" || ",
        underestimates=True,
        step=_MATERIALIZED,
    ),
    "postgres": _Postgres(
        double="DOUBLE PRECISION",
        uniform="RANDOM()",
        text="CAST({x} AS TEXT)",
        listing="CASE WHEN CAST(PG_TYPEOF({x}) AS TEXT) LIKE '%]' THEN ARRAY_TO_STRING("
        "CAST(CAST({x} AS TEXT) AS TEXT[]), '|') ELSE CAST({x} AS TEXT) END",
        number="CAST({x} AS DOUBLE PRECISION)",
        seconds=f"CASE WHEN {_ZONED} THEN EXTRACT(EPOCH FROM CAST({{x}} AS TIMESTAMPTZ)) "
        "ELSE EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMP)) END",
        position=f"CAST(CAST('x' || SUBSTR({_MD5}, 1, 8) AS BIT(32)) AS BIGINT) / 4294967296e0",
        composed="NORMALIZE({x})",
        contains="STRPOS({x}, {part}) > 0",
        step=_MATERIALIZED,
    ),
    "mysql": Dialect(
        uniform="RAND()",
        # Its usual collations take "a", "A" and "á" for one label.
        text="CAST({x} AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_0900_bin",
        listing="CAST({x} AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_0900_bin",
        number="CASE WHEN REGEXP_LIKE(CAST({x} AS CHAR), '^ *[-+]?[0-9.]+(e[-+]?[0-9]+)? *$', 'i') "
        "THEN CAST({x} AS DOUBLE) END",
        seconds="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', CAST({x} AS DATETIME(6))) / 1e6",
        position="CAST(CONV(SUBSTR(SHA2({x}, 256), 1, 8), 16, 10) AS UNSIGNED) / 4294967296e0",
        character="CONVERT(UNHEX('{utf8}') USING utf8mb4)",
        trim="REGEXP_REPLACE({x}, '^[[:space:]]+|[[:space:]]+$', '')",
        shortened=_shortened("REGEXP_LIKE({x}, PATTERN)"),
        step="AS (\n{x}\n  LIMIT 1000000000000000000\n)",
        row="ROW({x})",
        escapes={"'": "''", "\\": "\\\\"},
        quote="`",
    ),
    "bigquery": _BigQuery(
        double="FLOAT64",
        uniform="RAND()",
        text="CAST({x} AS STRING)",
        listing="CASE WHEN STARTS_WITH(TO_JSON_STRING({x}), '[') THEN ARRAY_TO_STRING("
        "JSON_VALUE_ARRAY(TO_JSON_STRING({x})), '|') ELSE JSON_VALUE(TO_JSON_STRING({x})) END",
        number="SAFE_CAST({x} AS FLOAT64)",
        seconds="UNIX_MICROS(SAFE_CAST({x} AS TIMESTAMP)) / 1e6",
        position=f"CAST(CONCAT('0x', SUBSTR(TO_HEX({_MD5}), 1, 8)) AS INT64) / 4294967296e0",
        composed="NORMALIZE({x})",
        contains="STRPOS({x}, {part}) > 0",
        escapes=_BACKSLASHED,
    ),
    "snowflake": _Snowflake(
        uniform="UNIFORM(CAST(0 AS DOUBLE), CAST(1 AS DOUBLE), RANDOM())",
        text="CAST({x} AS VARCHAR)",
        listing="ARRAY_TO_STRING(TO_ARRAY({x}), '|')",
        number="CAST({x} AS DOUBLE)",
        seconds="DATE_PART(EPOCH_MICROSECOND, TRY_CAST({x} AS TIMESTAMP_TZ)) / 1e6",
        position=f"TO_NUMBER(SUBSTR({_MD5}, 1, 8), 'XXXXXXXX') / CAST(4294967296 AS DOUBLE)",
        contains="CONTAINS({x}, {part})",
        values=_FROM_VALUES,
        escapes=_BACKSLASHED,
    ),
    "spark": _Spark(
        uniform="RAND()",
        text="CAST({x} AS STRING)",
        listing="CONCAT_WS('|', {x})",
        number="TRY_CAST({x} AS DOUBLE)",
        seconds="UNIX_MICROS(TRY_CAST({x} AS TIMESTAMP)) / 1e6",
        position=f"CAST(CONV(SUBSTR({_MD5}, 1, 8), 16, 10) AS BIGINT) / 4294967296e0",
        character="'\\u{code:04x}'",
        trim="TRIM(BOTH {characters} FROM {x})",
        shortened=_shortened("{x} RLIKE PATTERN"),
        values=_FROM_VALUES,
        escapes=_BACKSLASHED | {"$": "\\u0024"},  # it would fill in ${variables}
        quote="`",
    ),
}

_TEXT = "CAST({x} AS VARCHAR)"
_ITEMS = f"REPLACE('|' || TRIM({_TEXT}, '[]') || '|', ', ', '|')"
_UNQUOTED = f"REPLACE(REPLACE(REPLACE({_ITEMS}, '|''', '|'), '''|', '|'), '\\''', '''')"
# The default. SQLite runs it too, unless it compares dates or hashes ids.
DUCKDB_OR_SQLITE = replace(
    DIALECTS["duckdb"],
    # RANDOM() gives fractions in DuckDB and 64-bit integers in SQLite.
    uniform="CASE WHEN RANDOM() BETWEEN 0 AND 1 THEN RANDOM() "
    "ELSE (RANDOM() / 2048) / 9007199254740992e0 + 0.5 END",
    listing=f"CASE WHEN TYPEOF({{x}}) LIKE '%]' THEN TRIM({_UNQUOTED}, '|') ELSE {_TEXT} END",
    number=f"CASE WHEN LTRIM(LOWER({_TEXT}), '0123456789+-.einf ') = '' "
    "THEN CAST({x} AS DOUBLE) END",
    character="'{x}'",
    composed="{x}",
    concatenated="({x})",
    separator=" || ",
    underestimates=True,
)
