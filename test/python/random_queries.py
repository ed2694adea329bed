"""Seeded random queries on the tables of random_tables.py, each of which has one right answer."""

import contextlib

from expressions import LEAVES, Expressions
from random_tables import COLUMNS, ROLLUP_KEYS, ROLLUP_MEASURES, SORTABLE

# Forms that fail on no value. Which rows a condition of a join or a subquery meets depends on the plan.
SAFE_FORMS = {
    "integer": ["({integer} % 7)", "({integer} / 3)", "length({text})", "({date} - {=date})"],
    "numeric": ["({numeric} {+-} {=numeric})", "round({numeric}, {count})", "({.price} / 3)"],
    "float8": ["{rounder}({float8}::float8)", "{integer}::float8"],
    "text": ["left({text}, {count})", "({text} || {=text})", "upper({text})", "{char(4)}::text"],
    "date": ["{timestamp}::date", "{timestamptz}::date"],
    "timestamp": ["date_trunc('{unit}', {timestamp})", "({timestamptz} AT TIME ZONE '{zone}')"],
    "timestamptz": ["date_trunc('{unit}', {timestamptz})", "{timestamp}::timestamptz"],
}
# Each is left to PostgreSQL, or is under some collations.
UNPUSHED = ["md5({text}) < '8'", "{.id} & 3 > 0", "{.word} < 'b'", "{.token} > md5('')::uuid"]
# Columns that can be compared with each other.
KIN = [
    *([name] for name in ("id", "tag", "code", "padded", "day", "moment", "zoned", "raw", "token")),
    *(["small"], ["medium"], ["price"], ["wide"], ["id", "small", "medium", "big"]),
    *(["price", "wide"], ["price", "small"], ["ratio", "single"], ["tag", "padded"]),
]
SPREADS = ["variance", "var_pop", "stddev", "stddev_pop"]
DIRECTIONS = ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]


class Queries(Expressions):
    """In a query, @ stands for the schema. `large` is as for Tables."""

    def __init__(self, seed, large=False):
        super().__init__(seed)
        self.large = large
        self.aliases = []  # Those that expressions may refer to.
        self.safe = False
        self.parameters = None  # If a list, some literals go there, and $n stands for them.
        self.num_aliases = 0

    @contextlib.contextmanager
    def scope(self, aliases=None, safe=True):
        before = self.aliases, self.safe
        self.aliases, self.safe = aliases or self.aliases, safe or self.safe
        yield
        self.aliases, self.safe = before

    def maybe(self, chance, text):
        return text if self.random() < chance else ""

    def column(self, name):
        return f"{self.choice(self.aliases)}.{name}" if self.aliases else name

    def forms(self, kind):
        return SAFE_FORMS[kind] if self.safe and kind in SAFE_FORMS else super().forms(kind)

    def constant(self, kind, extremes=False):
        literal = super().constant(kind, extremes)
        if self.parameters is None or self.random() < 0.5:
            return literal
        self.parameters.append(literal)
        return f"${len(self.parameters)}::{'int8' if kind == 'integer' else kind}"

    def key(self, kind=None, depth=1):
        """A value that prints in one way, whichever row of a group it is taken from."""
        if kind is None and self.large and self.random() < 0.3:
            return self.column("code")
        if kind is None and self.random() < 0.5:
            return self.column(self.choice(SORTABLE))
        kind = kind or self.kind()
        value = self.value(kind, depth)
        return {"numeric": f"round({value}, 3)", "char(4)": f"{value}::char(4)"}.get(kind, value)

    def aggregate(self):
        ordered = self.key(self.choice([kind for kind in LEAVES if kind != "bytea"]))
        exact = self.value(self.choice(["integer", "numeric"]), self.choice([0, 0, 1, 2]))
        number = self.choice([exact, exact, self.column(self.choice(["ratio", "single"]))])
        listed = self.column(self.choice(["small", "big", "price", "wide"]))
        call = self.choice(
            [
                *("count(*)", f"count({self.key()})", f"count({self.column('token')})"),
                *(f"count(DISTINCT {self.key()})", f"min({ordered})", f"max({ordered})"),
                *(f"sum({number})", f"sum({number})", f"avg({number})"),
                f"{self.choice(['sum', 'avg', *SPREADS])}({self.maybe(0.4, 'DISTINCT')} {listed})",
                f"{self.choice(['bool_or', 'every'])}({self.column('flag')})",
            ]
        )
        return call + (f" FILTER (WHERE {self.condition(0)})" if self.random() < 0.2 else "")

    def having(self, keys):
        form = self.choice(
            [
                *("count(*) {op} 3", "sum({.small}) {op} 0", "avg({.price}) {op} 4.25"),
                *("sum({.wide}) {op} 1e9", "max({.tag}) {op} 'b'", "avg({.ratio}) {op} 1"),
                *("min({.day}) IS {not} NULL", "count(DISTINCT {.flag}) {op} count({.padded})"),
            ]
        )
        # A test of a key may become a condition of a scan, so it must not be able to fail.
        keys = [key for key in keys if "(" not in key]
        tests = [self.fill(form, 0)] + [
            f"{key} {self.choice(['IS NULL', f'= {key}'])}" for key in keys if self.random() < 0.3
        ]
        return self.choice([" AND ", " OR "]).join(tests)

    def lookup(self):
        """A condition that bounds and indexes can serve, and that some rows pass."""
        numbers = [str(self.randrange(130)) for _ in range(3)]
        return self.fill(
            self.choice(
                [
                    *(f"{{.id}} {{op}} {numbers[0]}", f"{{.id}} IN ({', '.join(numbers)})"),
                    *("{.small} {op} {count}", f"{{.medium}} {{op}} {numbers[0]} * 331 - 20000"),
                    *(f"{{.code}} = md5('{numbers[0]}')", f"{{.price}} {{op}} {numbers[0]} / 8.0"),
                    f"{{.day}} {{op}} date '1969-12-01' + {numbers[0]}",
                ]
            ),
            0,
        )

    def where(self, most=2, depth=2, more=()):
        def one():
            draw = self.random()
            if draw < 0.06:
                return self.fill(self.choice(UNPUSHED), 0)
            return self.lookup() if draw < 0.4 else self.condition(self.randint(0, depth))

        tests = [*more, *(one() for _ in range(self.randint(0, most)))]
        return f" WHERE {' AND '.join(tests)}" if tests else ""

    def top(self, width):
        places = self.sample(range(1, width + 1), width)
        order = ", ".join(f"{place} {self.choice(DIRECTIONS)}" for place in places)
        return f" ORDER BY {order} LIMIT {self.randint(1, 9)}{self.maybe(0.3, ' OFFSET 2')}"

    def table(self, names):
        """A new alias, and the FROM item that has it."""
        self.num_aliases += 1
        alias = f"t{self.num_aliases}"
        return alias, f"@.{self.choice(names)} {alias}"

    def equalities(self, left, right):
        kins = self.sample(KIN, self.choice([1, 1, 1, 2]))
        if self.large:
            kins[0] = [self.choice(["id", "code"])]
        tests = [f"{left}.{self.choice(kin)} = {right}.{self.choice(kin)}" for kin in kins]
        if self.random() < 0.15 and not self.large:
            kind = self.choice(["integer", "numeric", "text", "date", "timestamptz"])
            sides = []
            for alias in (left, right):
                with self.scope([alias]):
                    sides.append(self.value(kind, 1))
            tests[0] = " = ".join(sides)
        return tests

    def match(self, left, right):
        with self.scope([left, right]):
            return self.where(1, 1, self.equalities(left, right)).removeprefix(" WHERE ")

    def relation(self, names):
        """As table(), but at times a subquery, in which two columns may be computed."""
        alias, item = self.table(names)
        if self.random() < 0.85:
            return alias, item
        computed = {
            "tag": self.choice(["tag", "'ab'::text", "left(tag, 1)"]),
            "small": self.choice(["small", "1", "coalesce(small, 0)", "small % 3"]),
        }
        outputs = ", ".join(f"{computed.get(name, name)} AS {name}" for name in COLUMNS)
        with self.scope([alias]):
            select = f"SELECT id, {outputs} FROM {item}{self.where(1, 0)}"
        ending = self.choice(["", "", " OFFSET 0", " ORDER BY id LIMIT 20"])
        return alias, f"({select}{ending}) {alias}"

    def semi_join(self, outer):
        alias, item = self.table("abbc")
        negation = self.maybe(0.5, "NOT")
        if self.random() < 0.7:
            return f"{negation} EXISTS (SELECT FROM {item} WHERE {self.match(outer, alias)})"
        kin = self.choice(KIN)
        with self.scope([alias]):
            inner = f"SELECT {alias}.{self.choice(kin)} FROM {item}{self.where(1, 0)}"
        return f"{outer}.{self.choice(kin)} {negation} IN ({inner})"

    def source(self, joins):
        """Aliases, and the FROM and WHERE clauses that have them."""
        first, text = self.relation("aaab")
        aliases, tests = [first], []
        for _ in range(joins):
            other = self.choice(aliases)
            kind = self.choice(["INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "SEMI"])
            if kind == "SEMI":
                tests.append(self.semi_join(other))
                continue
            alias, item = self.relation("bbbbccca")
            text += f" {kind} JOIN {item} ON {self.match(other, alias)}"
            aliases.append(alias)
        with self.scope(aliases, safe=joins > 0):
            return aliases, f"FROM {text}{self.where(1 if joins else 2, more=tests)}"

    def rows(self, source):
        outputs = [self.column(name) for name in self.sample([*SORTABLE, "token"], 3)]
        outputs += [self.column("id")]
        if self.random() < 0.5 and not self.large:
            return f"SELECT {', '.join(outputs)} {source}"
        if self.random() < 0.2:
            order = f"{self.choice(outputs)} {self.choice(DIRECTIONS)}"
            return f"SELECT {outputs[3]} {source} ORDER BY {order} FETCH FIRST 3 ROWS WITH TIES"
        return f"SELECT {', '.join(outputs)} {source}{self.top(len(outputs))}"

    def groups(self, source, keys=None, aggregates=None):
        if keys is None:
            keys = [self.key() for _ in range(self.choice([0, 1, 1, 2, 3]))]
        keys = list(dict.fromkeys(keys))
        if keys and self.random() < 0.1:
            return (
                f"SELECT DISTINCT {', '.join(keys)} {source}{self.maybe(0.5, self.top(len(keys)))}"
            )
        outputs = keys + (aggregates or [self.aggregate() for _ in range(self.randint(1, 3))])
        grouping = listed = ", ".join(keys)
        if keys and self.random() < 0.2:
            sets = f"GROUPING SETS (({listed}), ({keys[-1]}), ())"
            grouping = self.choice([f"ROLLUP ({listed})", f"CUBE ({listed})", sets])
            outputs.append(f"GROUPING({listed})")
        sql = f"SELECT {', '.join(outputs)} {source} GROUP BY {grouping or '()'}"
        if self.random() < 0.25:
            sql += f" HAVING {self.having(keys)}"
        return sql + self.maybe(0.4, self.top(len(outputs)))

    def each_value(self, source):
        """Small groups show the values that the core computed."""
        value = self.key(self.kind(), 3)
        return f"SELECT {self.column('id')} % 99, {value}, count(*) {source} GROUP BY 1, 2"

    def windows(self, source):
        order = f"ORDER BY {self.key()} {self.choice(DIRECTIONS)}"
        if self.random() < 0.5:
            calls = f"rank() OVER w, sum({self.column('price')}) OVER w"
            return f"SELECT {calls} {source} WINDOW w AS (PARTITION BY {self.key()} {order})"
        key = self.key()
        window = f"sum(count(*)) OVER (ORDER BY {key})"
        return f"SELECT {key}, {self.aggregate()}, {window} {source} GROUP BY 1{self.top(3)}"

    def select(self, joins):
        aliases, source = self.source(joins)
        shapes = [self.rows] * 3 + [self.groups] * 6 + [self.each_value, self.windows]
        with self.scope(aliases, safe=False):
            return self.choice(shapes)(source)

    def rollup(self):
        """A query that a pre-aggregate may cover, or the files' statistics answer."""
        if self.random() < 0.3:
            names = self.sample([name for name in SORTABLE if name not in ("flag", "raw")], 2)
            calls = [f"{self.choice(['min', 'max', 'count'])}({name})" for name in names]
            return f"SELECT count(*), {', '.join(calls)} FROM @.{self.choice('aab')}"
        keys = [*ROLLUP_KEYS, "date_trunc('month', moment)", "upper(tag)", "moment::date"]
        tests = ["true", "tag {op} 'ab'", "small {op} {count} OR flag", "moment {op} '1969-11-02'"]
        source = f"FROM @.{self.choice('aab')} WHERE {self.fill(self.choice(tests), 0)}"
        measures = [*ROLLUP_MEASURES, "count(*)", "avg(price)", "count(DISTINCT tag)", "max(small)"]
        return self.groups(source, self.sample(keys, self.randrange(3)), self.sample(measures, 2))

    def rescans(self):
        outer, outer_item = self.table("c" if self.large else "bc")
        inner, source = self.table("ab")
        aliases = [inner]
        if self.random() < 0.25:
            alias, item = self.table("bc")
            source += f" {self.choice(['', 'LEFT'])} JOIN {item} ON {self.match(inner, alias)}"
            aliases.append(alias)
        source = f"FROM {source} WHERE {self.match(outer, self.choice(aliases))}"
        with self.scope(aliases):
            if self.random() < 0.5:
                call = self.aggregate()
                return f"SELECT {outer}.id, (SELECT {call} {source}) FROM {outer_item}"
            subquery = self.choice([self.rows, self.groups])(source)
        kind = self.choice(["", "LEFT"])
        return (
            f"SELECT {outer}.id, s.* FROM {outer_item} {kind} JOIN LATERAL ({subquery}) s ON true"
        )

    def set_operation(self):
        kinds = [self.kind(), self.kind()]
        branches = []
        for _ in range(2):
            aliases, source = self.source(self.choice([0, 0, 0, 1]))
            with self.scope(aliases):
                x, y = (self.key(kind, self.randrange(2)) for kind in kinds)
            branches.append(f"SELECT {x} AS x, {y} AS y {source}")
        operator = self.choice(["UNION ALL"] * 3 + ["UNION", "INTERSECT", "EXCEPT", "EXCEPT ALL"])
        both = f" {operator} ".join(branches)
        grouped = f"SELECT x, count(DISTINCT y), count(*) FROM ({both}) u GROUP BY 1"
        return self.choice([both + self.top(2), grouped, grouped + self.top(3)])

    def uncorrelated(self):
        name = self.choice([name for name in SORTABLE if name not in ("flag", "raw", "word")])
        inner, item = self.table("abc")
        with self.scope([inner]):
            scalar = (
                f"SELECT {self.choice(['min', 'max'])}({inner}.{name}) FROM {item}{self.where(1)}"
            )
        outer, item = self.table("ab")
        with self.scope([outer]):
            test = f"{outer}.{name} {self.choice(self.WORDS['op'])} ({scalar})"
            return self.choice([self.rows, self.groups])(f"FROM {item}{self.where(1, 1, [test])}")

    def query(self):
        """A query, and the values of its parameters."""
        self.parameters = [] if self.random() < 0.15 else None
        self.num_aliases = 0
        shapes = {
            lambda: self.select(0): 40,
            lambda: self.select(self.choice([1, 1, 1, 2, 2, 3])): 32,
            self.rollup: 8,
            self.rescans: 7,
            self.set_operation: 8,
            self.uncorrelated: 5,
        }
        (shape,) = self.choices(list(shapes), shapes.values())
        return shape(), self.parameters or []
