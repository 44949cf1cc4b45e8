"""Answers of named versions of outside targets, kept from run to run."""

import sqlite3
from typing import Any

import orjson

from parevo.formats.files import cache_root

FORMAT = 1
_CAPACITY = 500_000  # answers, over all targets; the oldest go first


class AnswerCache:
    def __init__(self, target: str) -> None:
        self._target = target
        cache_root().mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(cache_root() / f"answers-v{FORMAT}.sqlite", timeout=30)
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS answers (target TEXT, claim TEXT, answer BLOB, UNIQUE (target, claim))"
        )

    def get(self, claim: str) -> Any:
        query = "SELECT answer FROM answers WHERE target = ? AND claim = ?"
        row = self._db.execute(query, (self._target, claim)).fetchone()
        return row and orjson.loads(row[0])

    def put(self, claim: str, answer: object) -> None:
        with self._db:
            values = self._target, claim, orjson.dumps(answer)
            newest = self._db.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", values).lastrowid or 0
            self._db.execute("DELETE FROM answers WHERE rowid <= ?", (newest - _CAPACITY,))

    def close(self) -> None:
        self._db.close()
