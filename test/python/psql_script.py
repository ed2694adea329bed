"""Runs a script that was written for psql, one statement at a time, on several sessions.

Knows \\set, \\gset, \\g, \\copy and \\c, and passes over psql's other commands.
"""

import re
from collections import namedtuple

from psycopg import pq

from harness.session import Session

TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*) | /\*.*?\*/
      | [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | \$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$
      | :: | (?P<variable>:(?:\w+|'\w+'|"\w+")) | \\; | (?P<command>\\[^\n]*) | \w[\w$]* | \s+ | .""",
    re.VERBOSE | re.DOTALL,
)
ROUTINE = re.compile(r"\s*create\s+(or\s+replace\s+)?(function|procedure)", re.IGNORECASE)
NESTING = {"(": 1, ")": -1}
ROUTINE_NESTING = NESTING | {"begin": 1, "case": 1, "end": -1}

# `command` is the psql command that ended the statement, or empty. Either may stand alone.
Statement = namedtuple("Statement", "sql command")
# `error` is None, or the SQLSTATE and the message. `rows` has every result, and COPY's output.
Outcome = namedtuple("Outcome", "error tags rows notices")


class Script:
    """Iterates over the statements of a script."""

    def __init__(self, text):
        self.text = text
        self.position = 0
        self._copy_data = []

    def __iter__(self):
        sql, depth = "", 0
        while match := TOKEN.match(self.text, self.position):
            self.position = match.end()
            token = match[0]
            if match["command"]:
                if token.startswith("\\copy "):
                    sql = token[1:]
                yield Statement(sql.strip() if re.match(r"\\(g|copy )", token) else "", token)
            elif token == ";" and depth <= 0:
                yield Statement(sql.strip(), "")
            else:
                if not match["comment"]:
                    sql += ";" if token == "\\;" else token
                depth += (ROUTINE_NESTING if ROUTINE.match(sql) else NESTING).get(token.lower(), 0)
                continue
            sql, depth, self._copy_data = "", 0, []

    def copy_data(self, number):
        """The lines for the present statement's COPY FROM STDIN of that number, from 0."""
        if number == len(self._copy_data):
            data = re.compile(r"[^\n]*\n(.*?)^\\\.$", re.DOTALL | re.MULTILINE)
            match = data.match(self.text, self.position)
            self._copy_data.append(match[1] if match else "")
            self.position = match.end() if match else self.position
        return self._copy_data[number]


class Client:
    """A superuser's session, with psql's variables."""

    def __init__(self, cluster, database, variables):
        self.variables = dict(variables)
        self._first_row = {}
        self._connect(cluster, database)

    def _connect(self, cluster, database):
        self.session = Session.open(cluster, database)
        self.session.pgconn.nonblocking = 0

    def reconnect(self):
        self.session.close()
        self._connect(self.session.cluster, self.session.database)

    @property
    def in_transaction(self):
        return self.session.pgconn.transaction_status == pq.TransactionStatus.INTRANS

    def _expand(self, match):
        value = self.variables.get(match[0].strip(":'\"")) if match["variable"] else None
        if value is None:
            return match[0]
        quote = match[0][1] if match[0][1] in "'\"" else ""
        return quote + (value.replace(quote, quote * 2) if quote else value) + quote

    def obey(self, command):
        """Carries out a psql command, after the statement that it ends."""
        name, *arguments = re.findall(r"'(?:[^']|'')*'|\S+", command) or [""]
        if name == "\\c":
            self.reconnect()
        elif name == "\\gset":
            self.variables |= {"".join(arguments[:1]) + k: v for k, v in self._first_row.items()}
        elif name == "\\set" and arguments:
            self.variables[arguments[0]] = "".join(
                part[1:-1].replace("''", "'") if part[0] == "'" else TOKEN.sub(self._expand, part)
                for part in arguments[1:]
            )

    def run(self, sql, script=None):
        """The Outcome of a statement. Raises an error if the connection is lost."""
        connection = self.session.pgconn
        error, tags, rows, copies = None, [], [], 0
        self.session.notices.clear()
        connection.send_query((TOKEN.sub(self._expand, sql) if ":" in sql else sql).encode())
        while (result := connection.get_result()) is not None:
            if result.status == pq.ExecStatus.COPY_IN:
                connection.put_copy_data(script.copy_data(copies).encode())
                connection.put_copy_end()
                copies += 1
            elif result.status == pq.ExecStatus.COPY_OUT:
                while (line := connection.get_copy_data(0))[0] > 0:
                    rows.append((bytes(line[1]),))
            elif result.status == pq.ExecStatus.FATAL_ERROR:
                fields = pq.DiagnosticField.SQLSTATE, pq.DiagnosticField.MESSAGE_PRIMARY
                error = error or tuple(_text(result.error_field(field)) for field in fields)
            else:
                tags.append(_text(result.command_status))
                rows += self._read_rows(result)
        if connection.status != pq.ConnStatus.OK:
            raise ConnectionError(f"{error} from: {sql}")
        return Outcome(error, tags, rows, list(self.session.notices))

    def _read_rows(self, result):
        columns = range(result.nfields)
        rows = [tuple(result.get_value(r, c) for c in columns) for r in range(result.ntuples)]
        if len(rows) == 1:
            self._first_row = {_text(result.fname(c)): _text(rows[0][c]) for c in columns}
        return rows


def _text(raw):
    return (raw or b"").decode(errors="replace")
