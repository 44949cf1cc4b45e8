"""Claims, corpora and predictions in SciFact's formats."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from parevo.errors import InputError
from parevo.formats.rows import Row, Source, read_rows
from parevo.records import Claim, Document, Evidence, Gold, Id, Result, Verdict, majority, read_verdict

_SHAPE = '{"sentences": [...], "label": "..."}'


def read_claims(source: Source, limit: int | None = None) -> list[Claim]:
    return parse_claims(read_rows(source, "claims", "claim", limit))


def parse_claims(rows: Iterable[Row]) -> list[Claim]:
    taken: dict[str, str] = {}
    return [_claim(row, taken) for row in rows]


def read_corpus(source: Source) -> list[Document]:
    taken: dict[str, str] = {}
    documents = []
    for row in read_rows(source, "abstracts"):
        if "claim" in row.fields and "abstract" not in row.fields:
            raise row.error("this is a claim, not an abstract. Are the claims and the corpus swapped?")
        sentences, title = row.require("abstract"), row.fields.get("title") or ""
        if not isinstance(sentences, list | tuple) or not all(isinstance(text, str) for text in sentences):
            raise row.error('"abstract" must be a list of sentences.')
        if not isinstance(title, str):
            raise row.error('"title" must be text.')
        if "doc_id" not in row.fields and not {"id", "_id"}.isdisjoint(row.fields):
            raise row.error('the id of an abstract must be called "doc_id".')
        documents.append(Document(row.identifier("doc_id", taken), title, tuple(sentences)))
    return documents


def read_predictions(source: Source) -> dict[str, tuple[Evidence, ...]]:
    """Evidence by claim id, as text."""
    taken: dict[str, str] = {}
    predictions = {}
    for row in read_rows(source, "predictions"):
        row.require("id")
        given = row.require("evidence")
        try:
            evidence = parse_evidence(given)
        except InputError as error:
            raise row.error(str(error)) from None
        predictions[str(row.identifier("id", taken))] = evidence
    return predictions


def parse_evidence(value: object) -> tuple[Evidence, ...]:
    """The evidence of a SciFact prediction."""
    if not isinstance(value, Mapping):
        raise InputError(f'"evidence" must map each document id to {_SHAPE}.')
    return tuple(_evidence(doc_id, item) for doc_id, item in value.items())


def check_gold(claims: Iterable[Claim], corpus: Sequence[Document] = ()) -> None:
    """Refuse claims that have no gold evidence, or evidence that the corpus lacks."""
    lengths = {str(document.id): len(document.sentences) for document in corpus}
    for claim in claims:
        if claim.gold is None:
            raise InputError(f'Claim {claim.id!r} has no "evidence" field, so there is nothing to compare with.')
        for doc_id, gold in claim.gold.items() if corpus else ():
            if doc_id not in lengths:
                raise InputError(f"Claim {claim.id!r} has evidence in abstract {doc_id}, which the corpus lacks.")
            if gold.sentences[-1] >= lengths[doc_id]:
                raise InputError(
                    f"Claim {claim.id!r} has evidence in sentence {gold.sentences[-1]} of abstract {doc_id}, "
                    f"which has only {lengths[doc_id]} (counted from 0)."
                )


def submission_line(claim_id: Id, result: Result) -> dict[str, Any]:
    """What the SciFact leaderboard takes, and nothing else."""
    evidence = {str(item.doc_id): {"sentences": item.sentences, "label": item.label} for item in result.evidence}
    return {"id": claim_id, "evidence": evidence}


def result_line(claim_id: Id, result: Result) -> dict[str, Any]:
    """A SciFact prediction with everything else that the verifier said."""
    evidence = submission_line(claim_id, result)["evidence"]
    for item in result.evidence:
        if item.text:
            evidence[str(item.doc_id)] |= {"title": item.title, "text": item.text, "confidence": item.confidence}
    line = {"id": claim_id, "claim": result.claim, "verdict": result.verdict, "evidence": evidence}
    extras = {"confidence": result.confidence, "scores": result.scores, "details": result.details}
    return line | {key: value for key, value in extras.items() if value is not None}


def _claim(row: Row, taken: dict[str, str]) -> Claim:
    if "abstract" in row.fields and "claim" not in row.fields:
        raise row.error("this is an abstract, not a claim. Are the claims and the corpus swapped?")
    text, gold = row.sentence("claim"), _gold(row)
    label = None if gold is None else majority(item.label for item in gold.values())
    if row.fields.get("label") not in (None, ""):
        label = read_verdict(row.fields["label"])
        if label is None:
            raise row.error(f"the label {row.fields['label']!r} is none of {', '.join(Verdict)}.")
    cited = row.fields.get("cited_doc_ids", row.fields.get("doc_ids")) or []
    if not isinstance(cited, list | tuple):
        raise row.error('"cited_doc_ids" must be a list.')
    return Claim(row.identifier("id", taken), text, label, gold, tuple(dict.fromkeys(map(str, cited))))


def _gold(row: Row) -> dict[str, Gold] | None:
    evidence = row.fields.get("evidence")
    if evidence is None:
        return None
    if not isinstance(evidence, Mapping) or not all(isinstance(items, list) and items for items in evidence.values()):
        raise row.error(f'"evidence" must map each document id to a list of {_SHAPE}.')
    gold = {}
    for doc_id, items in evidence.items():
        try:
            rationales = [_evidence(doc_id, item) for item in items]
        except InputError as error:
            raise row.error(str(error)) from None
        label, *others = {item.label for item in rationales}
        if others:
            raise row.error(f"the rationales of abstract {doc_id} disagree on its label.")
        if label is Verdict.NOT_ENOUGH_INFO or not all(item.sentences for item in rationales):
            raise row.error(f"abstract {doc_id} is listed as evidence without information; leave it out.")
        gold[str(doc_id)] = Gold(label, tuple(item.sentences for item in rationales))
    return gold


def _evidence(doc_id: Id, item: object) -> Evidence:
    if not isinstance(item, Mapping):
        raise InputError(f"the evidence of abstract {doc_id} must have the form {_SHAPE}.")
    label, sentences = read_verdict(item.get("label")), item.get("sentences")
    if label is None:
        raise InputError(f"the label {item.get('label')!r} of abstract {doc_id} is none of {', '.join(Verdict)}.")
    if not isinstance(sentences, list | tuple) or not all(type(index) is int and index >= 0 for index in sentences):
        raise InputError(f"the sentences of abstract {doc_id} must be a list of whole numbers, not {sentences!r}.")
    return Evidence(doc_id=doc_id, label=label, sentences=tuple(sentences))
