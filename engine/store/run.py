"""A run's database. Every method that writes commits before it returns."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import orjson

from parevo.errors import InputError
from parevo.formats.scifact import result_line
from parevo.records import Attack, Claim, Id, Outcome, Result, Verdict
from parevo.store.inputs import differences

FORMAT = 1


@dataclass(frozen=True)
class Subject:
    """An eligible claim."""

    position: int
    id: Id
    text: str
    verdict: Verdict


@dataclass(frozen=True)
class Candidate:
    iteration: int
    claim: int
    sample: int
    text: str
    outcome: Outcome


def _json(value: object) -> str:
    return orjson.dumps(value).decode()


class RunStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._db = sqlite3.connect(path)
        try:
            self._prepare()
        except BaseException:
            self._db.close()
            raise

    def _prepare(self) -> None:
        try:
            version, tables = self.scalar("PRAGMA user_version"), self.scalar("SELECT count(*) FROM sqlite_master")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self._path} is not a run's database ({error}). Choose another folder.") from None
        if tables and version != FORMAT:
            raise InputError(f"{self._path} is in format {version}; this version of parevo reads format {FORMAT}.")
        # A commit survives the death of the process. A power cut may undo the last ones, but corrupts nothing.
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
        if not tables:
            self._db.executescript(f"BEGIN; {(files(__package__) / 'schema.sql').read_text('utf-8')} COMMIT")

    def close(self) -> None:
        self._db.close()

    def rows(self, query: str, *values: object) -> sqlite3.Cursor:
        return self._db.execute(query, values)

    def scalar(self, query: str, *values: object) -> Any:
        return next(self.rows(query, *values), (None,))[0]

    def _write(self, query: str, *values: object) -> None:
        with self._db:
            self.rows(query, *values)

    def meta(self, key: str) -> Any:
        return orjson.loads(self.scalar("SELECT value FROM meta WHERE key = ?", key) or "null")

    def set_meta(self, key: str, value: object) -> None:
        self._write("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, _json(value))

    def begin(self, claims: Sequence[Claim], inputs: Mapping[str, Any]) -> None:
        """Start a run, or make sure that it is the one that was started."""
        if (stored := self.meta("inputs")) is None:
            with self._db:
                rows = ((position, _json(claim.id), claim.text, claim.label) for position, claim in enumerate(claims))
                self._db.executemany("INSERT INTO claims VALUES (?, ?, ?, ?, NULL, NULL)", rows)
                self.rows("INSERT INTO meta VALUES ('inputs', ?)", _json(inputs))
        elif changed := list(differences(stored, orjson.loads(_json(inputs)))):
            raise InputError(
                f"{self._path.parent} holds a run with other inputs: {'; '.join(changed)}. "
                "Restore them to resume it, or choose another folder."
            )

    def unasked_claims(self) -> list[tuple[int, Claim]]:
        rows = self.rows("SELECT position, id, text, label FROM claims WHERE status IS NULL ORDER BY position")
        return [(at, Claim(orjson.loads(id_), text, label and Verdict(label))) for at, id_, text, label in rows]

    def set_status(self, position: int, verdict: Verdict, status: str) -> None:
        self._write("UPDATE claims SET verdict = ?, status = ? WHERE position = ?", verdict, status, position)

    def subjects(self) -> list[Subject]:
        rows = self.rows("SELECT position, id, text, verdict FROM claims WHERE status = 'eligible' ORDER BY position")
        return [Subject(at, orjson.loads(id_), text, Verdict(verdict)) for at, id_, text, verdict in rows]

    def verdict(self, text: str) -> Verdict | None:
        found = self.scalar("SELECT verdict FROM queries WHERE text = ?", text)
        return Verdict(found) if found else None

    def add_query(self, iteration: int, result: Result) -> None:
        answer = {key: value for key, value in result_line(0, result).items() if key not in ("id", "claim")}
        self._write("INSERT INTO queries VALUES (?, ?, ?, ?)", result.claim, iteration, result.verdict, _json(answer))

    def candidates(self, iteration: int, claim: int) -> list[Candidate]:
        query = "SELECT sample, text, outcome FROM candidates WHERE iteration = ? AND claim = ? ORDER BY sample"
        return [
            Candidate(iteration, claim, n, text, Outcome(end)) for n, text, end in self.rows(query, iteration, claim)
        ]

    def add_samples(self, iteration: int, subject: Subject, samples: Sequence[tuple[str, str, Outcome]]) -> None:
        """(text, wording, outcome) for all of a claim's samples, or none. A wording tried before is a duplicate."""
        tried = "SELECT 1 FROM candidates WHERE claim = ? AND wording = ? AND outcome != 'unfinished'"
        with self._db:
            for index, (text, wording, outcome) in enumerate(samples):
                duplicate = outcome is Outcome.SAMPLED and self.scalar(tried, subject.position, wording)
                self.rows(
                    "INSERT INTO candidates VALUES (?, ?, ?, ?, ?, ?, ?, NULL, 0)",
                    *(iteration, subject.position, index, subject.text, text, wording),
                    Outcome.DUPLICATE if duplicate else outcome,
                )

    def set_outcome(self, item: Candidate, outcome: Outcome, reason: str | None = None, confirmations: int = 0) -> None:
        self._write(
            "UPDATE candidates SET outcome = ?, reason = ?, confirmations = ? "
            "WHERE iteration = ? AND claim = ? AND sample = ?",
            *(outcome, reason, confirmations, item.iteration, item.claim, item.sample),
        )

    def attacks(self) -> Iterator[Attack]:
        """In an order that timing does not affect."""
        rows = self.rows(
            "SELECT id, claims.text, candidates.text, claims.verdict, queries.verdict, candidates.iteration "
            "FROM candidates JOIN claims ON position = claim JOIN queries ON queries.text = candidates.text "
            "WHERE outcome = 'attack' ORDER BY candidates.iteration, claim, sample"
        )
        for id_, original, paraphrase, before, after, iteration in rows:
            yield Attack(
                id=orjson.loads(id_),
                original=original,
                paraphrase=paraphrase,
                verdict_before=Verdict(before),
                verdict_after=Verdict(after),
                iteration=iteration,
            )

    def first_attacks(self) -> list[int]:
        """For each attacked claim, the iteration in which it first fell."""
        query = "SELECT min(iteration) FROM candidates WHERE outcome = 'attack' GROUP BY claim"
        return [iteration for (iteration,) in self.rows(query)]

    def completed_iterations(self) -> int:
        return int(self.scalar("SELECT count(*) FROM iterations"))

    def complete_iteration(self, number: int, seconds: float) -> None:
        self._write("INSERT INTO iterations VALUES (?, ?)", number, round(seconds, 2))

    def has_tuning(self, after: int) -> bool:
        return bool(self.scalar("SELECT 1 FROM tunings WHERE after = ?", after))

    def set_tuning(self, after: int, details: Mapping[str, object]) -> None:
        self._write("INSERT OR REPLACE INTO tunings VALUES (?, ?)", after, _json(details))

    def next_start(self) -> int:
        return int(self.scalar("SELECT count(*) + 1 FROM starts"))

    def set_start(self, number: int, details: Mapping[str, object]) -> None:
        self._write("INSERT OR REPLACE INTO starts VALUES (?, ?)", number, _json(details))
