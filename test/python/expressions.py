"""A table of awkward values, and seeded random expressions over it that the core can compute."""

import random

ROWS = """
SELECT i AS id,
  CASE WHEN i % 11 > 0 THEN (i * 7 % 13 - 6)::smallint END AS small,
  CASE WHEN i % 17 > 0 THEN hashint4(i) % 50000 END AS medium,
  CASE WHEN i % 501 = 0 THEN 9223372036854775807 - i WHEN i > 900 THEN i::bigint * i END AS big,
  CASE WHEN i % 7 > 0 THEN hashint4(i + 1) % 300 / 100.0 END::numeric(8, 2) AS price,
  (hashint4(i + 2)::numeric * 1234567890123456.789 / 10 ^ (i / 700))::numeric(30, 3) AS wide,
  CASE i % 97 WHEN 0 THEN 'NaN' WHEN 1 THEN 'Infinity' WHEN 2 THEN NULL
    ELSE (i % 400 - 200) / 8.0 END::float8 AS ratio,
  CASE WHEN i < 9000 THEN (i % 31) / 4.0 END::real AS single,
  CASE WHEN i % 13 > 0 THEN (ARRAY['', 'a', 'ab', 'aBc ', 'b%', 'é', 'Éa', 'z_z', 'ΟΔΟΣ Iİß',
    ' 😀,a,,b'])[1 + i / 3 % 10] END AS tag,
  CASE WHEN i % 19 > 0 THEN md5(i::text) END::varchar(40) AS code,
  CASE WHEN i % 31 > 0 THEN (ARRAY['', 'a', 'ab', E'a\\t', 'é a', 'abcd'])[1 + i / 5 % 6] END::char(4)
    AS padded,
  CASE WHEN i % 23 > 0 THEN date '1969-06-01' + i / 20 END AS day,
  CASE WHEN i % 29 > 0 THEN timestamp '1969-06-01' + i * interval '71 minutes 0.5 seconds' END AS moment,
  CASE WHEN i % 37 > 0 THEN timestamptz '2011-01-01 0:00Z' + i * interval '53 minutes 0.123457 seconds'
    END AS zoned,
  CASE WHEN i % 5 > 0 THEN i % 3 = 0 END AS flag,
  CASE WHEN i % 41 > 0 THEN hashint4(i + 3) / 7e3::float8 END AS rough,
  CASE WHEN i % 43 > 0 THEN substr(int4send(i % 300), 1 + i % 5) END AS raw
FROM generate_series(1, 13000) i
"""

# For each kind of value, its columns and some literals.
LEAVES = {
    "integer": (["id", "small", "medium", "big"], ["0", "-1", "3", "4097", "25000", "5000000000"]),
    "numeric": (["price", "wide"], ["0", "1.5", "-0.005", "2.99", "100", "1e25"]),
    "float8": (
        ["ratio", "single", "rough"],
        ["0", "1.25", "-24.875", "7.5", "'NaN'", "'Infinity'"],
    ),
    "text": (["tag", "code"], ["''", "'a'", "'ab'", "'abd'", "'c4'", "'é'", "','", "'a '"]),
    "char(4)": (["padded"], ["''", "'a'", "'ab  '", "E'a\\t'", "'é a'", "'b'"]),
    "date": (["day"], ["'1970-01-01'", "'1969-12-31'", "'1971-03-13'"]),
    "timestamp": (["moment"], ["'1970-01-01'", "'1969-10-26 01:30'", "'1970-04-26 02:30'"]),
    "timestamptz": (["zoned"], ["'2011-03-13 07:00Z'", "'2011-11-06 01:30'", "'2011-12-31'"]),
    "bytea": (["raw"], ["''", "'\\x00'", "'\\x0001'", "'\\xff'"]),
}
# Literals that the core can compare with, but not compute on.
EXTREMES = {
    "numeric": ["'NaN'", "'-Infinity'"],
    "date": ["'infinity'"],
    "timestamp": ["'-infinity'"],
    "timestamptz": ["'infinity'"],
}
MOMENTS = ["date", "timestamp", "timestamptz"]
PATTERNS = ["a%", "%a", "%ab%", "_", "_a", "%\\%", "z\\_z", "%c%4_%", "", "%", "c4%", "%00%f"]
PATTERNS += ["É%", "%ς%", "a   ", "% ", "%B%"]
COLLATIONS = ["C", "C.utf8", "en-x-icu", "tr-x-icu", "el-x-icu"]
# Between them: half hours, a skipped day, and changes at midnight.
ZONES = ["UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Apia"]
ZONES += ["America/Sao_Paulo", "America/St_Johns"]
DAY_UNITS = ["day", "week", "month", "quarter", "year", "decade", "century", "millennium"]
CLOCK_UNITS = ["hour", "minute", "second", "milliseconds", "microseconds"]
DAY_FIELDS = [*DAY_UNITS, "dow", "isodow", "doy", "isoyear", "epoch"]
FORMATS = ["YYYY-MM", "YYYYMMDD HH24:MI:SS", 'IYYY"-W"IW-ID', "Day, FMMonth FMDD", "Dy Mon Q/DDD"]
INTERVALS = ["1 day", "-1 month", "90 minutes", "1 year 2 days 00:00:00.5", "-7 days", "0"]


class Expressions(random.Random):
    """Each form is a template: {kind} is a random value, {=kind} may be a literal, {.a} is a column."""

    FORMS = {  # noqa: RUF012
        "integer": [
            "({integer} {+-*/%} {=integer})",
            "({integer} {+-*/%} {=integer})",
            "(- {integer})",
            "abs({integer})",
            "{integer}::int2",
            "{numeric}::int8",
            "{float8}::int4",
            "{condition}::int",
            "({date} - {=date})",
            "length({text})",
            "(' ' || {integer})::int",
            "octet_length({text})",
            "octet_length({bytea})",
            "char_length({char(4)})",
            "position({=text} IN {text})",
        ],
        "numeric": [
            "({numeric} {+-*/%} {=numeric})",
            "({=numeric} {+-*/%} {.price})",
            "({numeric} {+-*/%} {integer})",
            "(- {numeric})",
            "{rounder}({numeric})",
            "round({numeric}, {count})",
            "trunc({numeric}, {count})",
            "{numeric}::numeric(12, 1)",
            "{integer}::numeric",
            "extract({field} FROM {timestamp})",
            "extract({field} FROM {timestamptz})",
            "extract({day_field} FROM {date})",
            "extract({span_field} FROM {timestamp} - {=timestamp})",
        ],
        "float8": [
            "({float8} {+-*/} {=float8})",
            "{rounder}({float8}::float8)",
            "{integer}::float8",
            "{numeric}::float8",
            "{.price}::real",
            "{float8}::real",
            "date_part('{field}', {timestamp})",
            "date_part('{field}', {timestamptz})",
            "date_part('{span_field}', {timestamptz} - {=timestamptz})",
        ],
        "text": [
            '(lower({text} COLLATE "{collation}") COLLATE "default")',
            '(upper({text} COLLATE "{collation}") COLLATE "default")',
            "substring({text} FROM {count} FOR {count})",
            "substr({text}, {count})",
            "left({text}, {count})",
            "right({text}, {count})",
            "trim({text})",
            "trim({side} {=text} FROM {text})",
            "replace({text}, {=text}, {=text})",
            "split_part({text}, {=text}, {count})",
            "lpad({text}, 5, {=text})",
            "({text} || {=text})",
            "({text} || {integer})",
            "concat({text}, '-', {.price}, {.flag}, {.padded})",
            "concat_ws({=text}, {text}, {.small}, {.tag})",
            "{char(4)}::text",
            "{text}::varchar(2)::text",
            "{condition}::text",
            "to_char({timestamp}, '{format}')",
            "to_char({timestamptz}, '{format}')",
        ],
        "char(4)": ["{text}::char(4)"],
        "bytea": ["{bytea}"],
        "date": [
            "{timestamp}::date",
            "{timestamptz}::date",
            "({date} + {.small})",
            "({date} - 400)",
        ],
        "timestamp": [
            "date_trunc('{unit}', {timestamp})",
            "({timestamp} {+-} interval '{interval}')",
            "({date} {+-} interval '{interval}')",
            "date_bin('7 hours', {timestamp}, '2001-02-03 04:05')",
            "({timestamptz} AT TIME ZONE '{zone}')",
            "{date}::timestamp",
            "({timestamp} {+-} {.small} * interval '{interval}')",
            "{timestamptz}::timestamp",
        ],
        "timestamptz": [
            "date_trunc('{unit}', {timestamptz})",
            "date_trunc('{unit}', {timestamptz}, '{zone}')",
            "date_trunc('{unit}', {date})",
            "({timestamptz} {+-} interval '{interval}')",
            "date_bin('1 day', {timestamptz}, '2030-01-01')",
            "({timestamp} AT TIME ZONE '{zone}')",
            "{timestamp}::timestamptz",
            "({timestamptz} {+-} interval '{interval}' * {.small})",
        ],
    }
    # For any kind, which stands where the @ does.
    CHOICES = (
        "coalesce({@}, {=@})",
        "CASE WHEN {condition} THEN {@} ELSE {=@} END",
        "CASE {.small} WHEN 1 THEN {=@} WHEN 2 THEN {@} END",
        "nullif({@}, {=@})",
        "greatest({@}, {=@})",
        "least({=@}, {@}, {=@})",
    )
    WORDS = {  # noqa: RUF012
        "count": ["-2", "0", "1", "2", "3", "5"],
        "rounder": ["abs", "sign", "round", "trunc", "floor", "ceil"],
        "side": ["LEADING", "TRAILING", "BOTH"],
        "collation": COLLATIONS,
        "zone": ZONES,
        "interval": INTERVALS,
        "unit": DAY_UNITS + CLOCK_UNITS,
        "day_field": DAY_FIELDS,
        "field": DAY_FIELDS + CLOCK_UNITS,
        "span_field": ["epoch", "day", "hour", "minute"],
        "pattern": PATTERNS,
        "format": FORMATS,
        "not": ["", "NOT"],
        "op": ["=", "<>", "<", "<=", ">", ">="],
    }

    def kind(self):
        return self.choice(list(LEAVES))

    def column(self, name):
        return name

    def forms(self, kind):
        return self.FORMS[kind]

    def constant(self, kind, extremes=False):
        literals = LEAVES[kind][1] + (EXTREMES.get(kind, []) if extremes else [])
        literal = "NULL" if self.random() < 0.03 else self.choice(literals)
        return f"({literal})" if kind == "integer" and literal != "NULL" else f"({literal})::{kind}"

    def fill(self, template, depth):
        def part(name):
            if name == "condition":
                return self.condition(depth)
            if name.startswith("."):
                return self.column(name[1:])
            if name.startswith("="):
                return self.constant(name[1:]) if self.random() < 0.5 else part(name[1:])
            if name in LEAVES:
                return self.value(name, depth)
            return self.choice(self.WORDS.get(name, name))

        first, *rest = template.split("{")
        pieces = (piece.split("}") for piece in rest)
        return first + "".join(part(name) + text for name, text in pieces)

    def value(self, kind, depth):
        if depth <= 0 or self.random() < 0.25:
            return self.column(self.choice(LEAVES[kind][0]))
        forms = self.CHOICES if self.random() < 0.25 else self.forms(kind)
        return f"({self.fill(self.choice(forms).replace('@', kind), depth - 1)})"

    def condition(self, depth):
        if depth > 0 and self.random() < 0.4:
            left, right = self.condition(depth - 1), self.condition(depth - 1)
            test = self.choice(["TRUE", "NOT TRUE", "FALSE", "NOT FALSE", "UNKNOWN"])
            joined = [f"({left} AND {right})", f"({left} OR {right})"] * 2
            return self.choice([*joined, f"(NOT {left})", f"({left} IS {test})"])
        kind = self.kind()
        other = self.choice(MOMENTS) if kind in MOMENTS else {"integer": "numeric"}.get(kind, kind)
        low, high, third = (self.constant(kind, extremes=True) for _ in range(3))
        forms = [
            f"{{@}} {{op}} {low}",
            f"{self.constant(other, extremes=True)} {{op}} {{@}}",
            f"{{@}} {{op}} {{{other}}}",
            f"{{@}} {{not}} BETWEEN {low} AND {high}",
            f"{{@}} {{not}} IN ({low}, {high}, {third})",
            "{@} IS {not} NULL",
            "{@} IS {not} DISTINCT FROM {=@}",
        ]
        others = [
            "{text} {not} LIKE '{pattern}'",
            "{.padded} {not} LIKE '{pattern}'",
            "{text} COLLATE \"{collation}\" {not} ILIKE '{pattern}'",
            "{text} LIKE ANY (ARRAY['{pattern}', '{pattern}'])",
            "starts_with({text}, '{pattern}')",
            "{timestamp} - {=timestamp} {op} interval '{interval}'",
            "{not} {.flag}",
        ]
        form = self.choice(others if self.random() < 0.3 else forms)
        return f"({self.fill(form.replace('@', kind), depth)})"
