"""Seeded random tables `a`, `b` and `c` in schema `lake`, with their twins in schema `heap`."""

import random

from expressions import ZONES

# For each column: the types that a table may give it, its usual values, and its extreme ones. `n` is
# a random number that is not negative, and `i` numbers the rows. Eighths add up exactly in any order.
COLUMNS = {
    "small": (["int2", "int2", "int4"], "n % 13 - 6", "32767, -32768"),
    "medium": (["int4", "int4", "int8"], "n % 150 * 331 - 20000", "2147483647, -2147483648"),
    "big": (["int8"], "n % 90 * 1000000007::int8", "9223372036854775807, -9223372036854775808"),
    "price": (
        ["numeric(8, 2)", "numeric(8, 2)", "numeric(18, 4)", "numeric(9)", "numeric(24, 2)"],
        "n % 60 / 4.0 - 3",
        "999999.99, -999999.99",
    ),
    "wide": (
        ["numeric(30, 3)", "numeric(30, 3)", "numeric(38)", "numeric(38, 11)"],
        "(n % 21 - 10) * 10::numeric ^ (n % 4 * 8)",
        "999999999999999999999999999.999, -0.001",
    ),
    "ratio": (["float8"], "(n % 99 - 40) / 8.0::float8", "'NaN', 'Infinity', '-Infinity', '-0'"),
    "single": (["real"], "n % 31 / 4.0::float8", "'NaN', '-Infinity', '-0'"),
    "rough": (["float8"], "(n % 2000 - 999) / 7.0::float8", "1.7e308, -1.7e308, 5e-324, 'NaN'"),
    "tag": (
        ["text", "text", "varchar(20)"],
        '(\'{"",a,ab,"aBc ",b%,é,Éa,z_z,ΟΔΟΣ Iİß," 😀,a,,b","a ",B}\'::text[])[1 + n % 12]',
        "repeat('é',20), E'\\t'",
    ),
    "code": (["varchar(400)", "text"], "md5((n % (i + 50))::text)", "repeat('f',399) || '😀', ''"),
    "word": (['text COLLATE "en-x-icu"', 'text COLLATE "C.utf8"'], "chr(90 + n % 12)", "'é', 'É'"),
    "padded": (
        ["char(4)", "char(4)", "char(6)"],
        '(E\'{"",a,ab,"a\\t",é a,abcd}\'::text[])[1 + n % 6]',
        "'😀😀😀😀'",
    ),
    "day": (["date"], "date '1969-12-01' + n % 70", "'4000-01-01 BC', '5874897-12-31'"),
    "moment": (
        ["timestamp"],
        "timestamp '1969-10-25' + i % 900 * interval '5 hours 0.5 seconds'",
        "'4000-02-28 12:00 BC', '9999-12-31 23:59:59.999999', '200000-01-01'",
    ),
    "zoned": (
        ["timestamptz"],
        "timestamptz '2011-03-13 00:00Z' + n % 30 * interval '30 minutes' + n % 7 * interval '952 hours'",
        "'0001-01-01 00:00Z', '1883-11-18 17:00Z', '200000-01-01 00:00Z'",
    ),
    "flag": (["boolean"], "n % 3 = 0", "true"),
    "raw": (["bytea"], "substr(int2send((n % 3)::int2), 1 + n % 4)", "'\\xff', '\\xffff00'"),
    "token": (["uuid"], "md5((n % 40)::text)::uuid", "'ffffffff-ffff-ffff-ffff-ffffffffffff'"),
}
SORTABLE = ["id", *(name for name in COLUMNS if name != "token")]
ROLLUP_KEYS = ["tag", "small", "flag", "date_trunc('day', moment)"]
ROLLUP_MEASURES = ["sum(price)", "max(ratio)", "min(code)", "stddev(medium)", "count(big)"]
# How a partitioned parent may divide its rows.
PARTITIONS = {
    "RANGE (id)": ["FOR VALUES FROM (MINVALUE) TO (9)", "FOR VALUES FROM (9) TO (150)", "DEFAULT"],
    "LIST (small)": ["FOR VALUES IN (NULL, 0, 1, 2)", "DEFAULT"],
    "HASH (tag)": [f"FOR VALUES WITH (MODULUS 3, REMAINDER {n})" for n in range(3)],
}
CHANGES = ["DELETE FROM @ WHERE id % 7 = 3", "DELETE FROM @ WHERE id BETWEEN 20 AND 90"]
CHANGES += ["UPDATE @ SET flag = true, medium = 7, price = NULL WHERE id % 11 = 5"]


class Tables(random.Random):
    """`script` makes them, and leaves a transaction open if `pending`. Each has a unique `id`.

    With `large`, two tables take several batches, and their `code` more than the least memory_limit.
    """

    def __init__(self, seed, folder, large=False):
        super().__init__(seed)
        self.folder = folder
        self.large = large
        self.pending = self.random() < 0.25
        self.extremes = self.random() < 0.3
        self.buckets = {"bucket_by": self.choice(["id", "medium", "tag"]), "buckets": 3}
        self.script = ["CREATE SCHEMA heap; CREATE SCHEMA lake"]
        sizes = [14000, 9000, 4] if large else [self.choice([120, 300]), 40, self.choice([0, 9, 9])]
        last = [self.add_table(name, size) for name, size in zip("abc", sizes, strict=True)]
        if self.random() < 0.8:
            self.script.append("ANALYZE " + ", ".join(f"heap.{t}, lake.{t}" for t in "abc"))
        self.script += ["BEGIN"] * self.pending
        for name, statements in zip("abc", last, strict=True):
            self.on_both(name, statements)

    def on_both(self, name, statements):
        for statement in statements:
            self.script += [statement.replace("@", f"{s}.{name}") for s in ("heap", "lake")]

    def add_table(self, name, size):
        """Returns the statements that are to come last."""
        types = {column: self.choice(choices) for column, (choices, _, _) in COLUMNS.items()}
        columns = "id int, " + ", ".join(f"{column} {kind}" for column, kind in types.items())
        values = ", ".join(self.values(column) for column in COLUMNS)
        self.script += [
            f"CREATE TABLE heap.{name} ({columns})",
            f"CREATE TABLE heap.{name}_rows ({columns})",
            f"INSERT INTO heap.{name}_rows SELECT i, {values} FROM generate_series(1, {size}) i",
        ]
        if self.random() < 0.25:
            key, bounds = self.choice(list(PARTITIONS.items()))
            self.script.append(f"CREATE TABLE lake.{name} ({columns}) PARTITION BY {key}")
            for number, bound in enumerate(bounds):
                shape = f"PARTITION OF lake.{name} {bound}"
                self.add_storage(f"{name}{number}", shape, size // 2, heap_share=0.15, parts=False)
        else:
            self.add_storage(
                name, f"({columns})", size, heap_share=0.25 * (name != "a"), parts=True
            )

        insert = f"INSERT INTO @ SELECT * FROM heap.{name}_rows WHERE "
        first = self.choice([["id % 9 > 0"], ["id % 9 > 4", "id % 9 BETWEEN 1 AND 4"]])
        self.on_both(name, [insert + rows for rows in first])
        self.on_both(name, self.sample(CHANGES, self.choice([0, 0, 1, 2])))
        return [insert + "id % 9 = 0", *self.sample(CHANGES, self.choice([0, 0, 1]))]

    def values(self, column):
        _, usual, listed = COLUMNS[column]
        extremes = listed.split(", ")
        if self.large and column == "code":
            usual = f"repeat({usual}, 12)"
        drawn = f"hashint4(i + {self.randrange(10**9)}) & 1073741823"
        nulls = self.choice([0, 0, 10, 10, 10, 10, 60, 100 if self.random() < 0.2 else 3])
        rare = 4 if self.extremes or column in ("ratio", "tag") else 0
        cases = "".join(
            f" WHEN n / 7 % 100 < {rare} AND n % {len(extremes)} = {number} THEN {value}"
            for number, value in enumerate(extremes)
        )
        value = f"CASE WHEN n / 1009 % 100 < {nulls} THEN NULL{cases} ELSE {usual} END"
        return f"(SELECT {value} FROM (SELECT {drawn}) drawn (n))"

    def add_storage(self, name, shape, size, heap_share, parts):
        if self.random() < heap_share:
            self.script.append(f"CREATE TABLE lake.{name} {shape}")
            return
        options = self.options(size, parts)
        if self.random() < 0.25:
            options |= {"location": f"{self.folder}/{name}", "create": "true"}
            listed = ", ".join(f"{key} '{value}'" for key, value in options.items())
            create = (
                f"CREATE FOREIGN TABLE lake.{name} {shape} SERVER carbonlake OPTIONS ({listed})"
            )
        else:
            options |= {"flush_interval": "1 hour"} if self.random() < 0.25 else {}
            options |= {"auto_maintenance": "off"}
            listed = ", ".join(f"{key} = '{value}'" for key, value in options.items())
            create = f"CREATE TABLE lake.{name} {shape} USING carbonlake WITH ({listed})"
        self.script.append(create)
        if self.random() < 0.4:
            arrays = ", ".join(
                "ARRAY[$$" + "$$, $$".join(entries) + "$$]"
                for entries in (ROLLUP_KEYS, ROLLUP_MEASURES)
            )
            self.script.append(f"SELECT carbonlake.preaggregate('lake.{name}', 'p', {arrays})")

    def options(self, size, parts):
        def some(most):
            return ", ".join(self.sample(SORTABLE, self.randint(1, most)))

        chances = [
            (0.8, {"blocklet_rows": max(size // self.choice([2, 3, 9, 14]), 1)}),
            (0.6, {"sort_columns": some(3), "sort_scope": self.choice(["global", "local"])}),
            (0.5, {"index_columns": some(6)}),
            (0.3, {"column_groups": self.choice(["*", "id, tag, price; day, raw"])}),
            (0.5, {"compression": self.choice(["none", "snappy"])}),
            (0.15, {"file_size": "200kB" if self.large else "16kB"}),
            (0.15, {"deletion_vectors": "off"}),
            (0.15 * parts, {"partition_by": "flag"}),
            (0.3 * parts, self.buckets),
        ]
        return {k: v for chance, more in chances if self.random() < chance for k, v in more.items()}

    def settings(self):
        """SET commands that change how queries run, but for the time zone not what they answer."""
        values = {
            "carbonlake.max_threads": self.choice([1, 1, 2, 5]),
            "carbonlake.memory_limit": self.choice(["4MB", "4MB" if self.large else "1GB", "1GB"]),
            "carbonlake.enable_simd": self.random() < 0.8,
            "carbonlake.enable_indexes": self.random() < 0.9,
            "cpu_tuple_cost": self.choice([0.01, 0.01, 10]),  # Makes a few groups count as many.
            "enable_hashagg": self.random() < 0.9,
            "enable_nestloop": self.random() < 0.3,
            "enable_mergejoin": self.random() < 0.3,
            "enable_partitionwise_aggregate": self.random() < 0.1,
            "enable_partitionwise_join": self.random() < 0.1,
            "plan_cache_mode": self.choice(["force_generic_plan"] * 4 + ["force_custom_plan"]),
            "TimeZone": self.choice(ZONES),
            "jit": False,
        }
        return "; ".join(f"SET {name} = '{value}'" for name, value in values.items())
