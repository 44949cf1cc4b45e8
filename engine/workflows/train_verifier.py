"""Train a verifier's classifiers in pipeline order, each on what the stages before it select."""

import asyncio
import logging
import shutil
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import orjson
import torch

from parevo.config import Settings, VerifierSettings, merge, thread_budget, validate
from parevo.errors import InputError
from parevo.formats.checkpoints import find_checkpoint
from parevo.formats.files import atomic_folder, digest, exclusive, write_json
from parevo.formats.scifact import check_gold
from parevo.models.loader import Models
from parevo.protocols import Progress
from parevo.records import Claim, Document, Evidence, Verdict
from parevo.retrieval.indexes import open_retriever
from parevo.scheduling.scheduler import Scheduler
from parevo.scheduling.tasks import in_order
from parevo.training import examples
from parevo.training.calibration import best_threshold, calibrate
from parevo.training.classifier import ClassifierTrainer, require_device
from parevo.training.examples import Example
from parevo.verification.builtin import open_stage
from parevo.verification.folders import verifier_settings, write_verifier
from parevo.verification.rerrfact import FEATURES, Scored, Stage, Verifier, role_of
from parevo.verification.scoring import official_figures

_T = TypeVar("_T")
_Observation = tuple[Scored[Any], bool]

_log = logging.getLogger(__name__)
# Stage 2 favours recall: a later stage can still turn a wrong abstract down, but none can bring one back.
_ABSTRACT_BETA = 2.0
_THRESHOLDS = "thresholds"  # as the one name in `only`, it trains nothing


async def train_verifier(
    claims: Sequence[Claim],
    corpus: list[Document],
    out: Path,
    settings: Settings,
    only: Collection[str],
    progress: Progress,
) -> dict[str, Any]:
    """With `only`, the other stages keep the models of `settings.target`. Returns the held-out figures."""
    check_gold(claims, corpus)
    require_device(settings.training.device)
    shape = verifier_settings(settings.target, settings.verifier) if only else _new_shape(settings)
    if absent := [name for name in only if name != _THRESHOLDS and not (name in FEATURES and getattr(shape, name))]:
        raise InputError(f"The verifier has no stage {absent[0]!r}; stages are called {', '.join(FEATURES)}.")
    training, held_out = examples.split(claims, settings.training.held_out, settings.training.seed)
    scheduler = Scheduler(thread_budget(settings), cached_results=1 << 17)
    try:
        with exclusive(out):
            models = Models(scheduler, settings.backend)
            verifier = Verifier(shape, await open_retriever(corpus, shape.retrieval, models, progress), {})
            job = _Job(verifier, models, settings, out.absolute(), training, held_out, progress)
            for name in FEATURES:
                if getattr(shape, name):
                    await job.add_stage(name, train=not only or name in only)
            await job.refine_rationales()
            return await job.finish()
    finally:
        await scheduler.close()


def _new_shape(settings: Settings) -> VerifierSettings:
    shape: dict[str, Any] = {"min_sentences": 1, "max_sentences": 3}
    for name in FEATURES:
        # A ranker expects the query first, and an entailment model the premise.
        shape[name] = {
            "model": getattr(settings.training, name).base,
            "claim_first": name in ("abstracts", "rationales"),
        }
    return validate(VerifierSettings, merge(shape, settings.verifier), "verifier")


class _Job:
    def __init__(
        self,
        verifier: Verifier,
        models: Models,
        settings: Settings,
        out: Path,
        training: Sequence[Claim],
        held_out: Sequence[Claim],
        progress: Progress,
    ) -> None:
        self._verifier, self._models, self._settings, self._out = verifier, models, settings, out
        self._training, self._held_out, self._progress = training, held_out, progress
        self._corpus = {str(document.id): document for document in verifier.retriever.corpus}
        self._two_step = verifier.settings.sufficiency is not None
        self._stages: dict[str, Stage] = {}
        verifier.stages = self._stages

    async def add_stage(self, name: str, *, train: bool) -> None:
        chosen, folder = getattr(self._verifier.settings, name), self._out / name
        changes: dict[str, Any] = {"weights": {"model": 1.0}, "threshold": 0.5}
        if train:
            found = await self._each(f"Preparing {name}", self._training, lambda claim: self._examples(name, claim))
            await asyncio.to_thread(self._fit, name, found, chosen.claim_first, folder)
            changes |= {"model": str(folder), "labels": None}
        elif Path(chosen.model).is_dir():
            if not folder.exists():
                with atomic_folder(folder) as partial:
                    shutil.copytree(chosen.model, partial, dirs_exist_ok=True)
            elif find_checkpoint(str(folder)).content != find_checkpoint(chosen.model).content:
                raise InputError(f"{folder} holds another model than the target's. Choose another --out, or delete it.")
            changes["model"] = str(folder)
        chosen = chosen.model_copy(update=changes)
        stage = await open_stage(self._models, name, chosen, self._settings.precision, two_step=self._two_step)
        self._stages[name] = stage
        if name in ("abstracts", "rationales"):  # the next stage learns from what this one selects
            await self._calibrate(name)

    async def refine_rationales(self) -> None:
        """Now that stage 4 exists, let it review sentences, and set stage 3's threshold on the reported abstracts."""
        if self._settings.training.review:
            self._set("rationales", {"weights": {"model": 1.0, "review": 0.0}})
            await self._calibrate("rationales")
        await self._calibrate("stance")

        async def reported(claim: Claim) -> list[list[tuple[Evidence, list[Scored[int]]]]]:
            evidence = (await self._verifier.verify(claim.text)).evidence
            return [
                [(e, await self._verifier.score_sentences(claim.text, self._corpus[str(e.doc_id)])) for e in evidence]
            ]

        def score(threshold: float) -> float:
            self._set("rationales", {"threshold": threshold})
            select = self._verifier.select_sentences
            predictions = [
                [replace(item, sentences=tuple(s.item for s in select(sentences))) for item, sentences in found]
                for found in seen
            ]
            return official_figures(self._held_out, predictions)["sentence_label_f1"]

        seen = await self._each("Refining rationales", self._held_out, reported)
        self._set("rationales", {"threshold": best_threshold(score)})
        await self._calibrate("stance")

    async def finish(self) -> dict[str, Any]:
        stages = {name: stage.settings for name, stage in self._stages.items()}

        async def evidence(claim: Claim) -> list[Any]:
            return [(await self._verifier.verify(claim.text)).evidence]

        figures = official_figures(self._held_out, await self._each("Scoring", self._held_out, evidence))
        report = {"training_claims": len(self._training), "held_out_claims": len(self._held_out), "held_out": figures}
        write_json(self._out / "training.json", {"settings": self._settings.training.model_dump(), **report})
        write_verifier(self._out, self._verifier.settings.model_copy(update=stages))
        return report

    async def _examples(self, name: str, claim: Claim) -> list[Example]:
        verifier, training = self._verifier, self._settings.training
        if name == "abstracts":
            retrieved = [hit.document for hit in await verifier.retriever.retrieve(claim.text)]
            return list(examples.abstract_examples(claim, retrieved, self._corpus, verifier.settings.view))
        if name == "rationales" and training.coupling == "gold":
            return list(examples.rationale_examples(claim, [self._corpus[doc_id] for doc_id in claim.gold or ()]))
        selected = [scored.item for scored in await verifier.select_abstracts(claim.text)]
        if name == "rationales":
            return list(examples.rationale_examples(claim, selected))
        predicted = {str(d.id): [s.item for s in await self._rationale(claim, d)] for d in selected}
        texts = examples.stance_texts(claim, predicted, self._corpus, training.seed)
        return list(examples.stance_examples(claim, texts, role_of(name, two_step=self._two_step)))

    def _fit(self, name: str, found: list[Example], claim_first: bool, folder: Path) -> None:
        training, role = self._settings.training, role_of(name, two_step=self._two_step)
        recipe = getattr(training, name)
        base = find_checkpoint(recipe.base)
        inputs = digest(
            [
                list(map(tuple, found)),
                claim_first,
                role,
                base.content,
                recipe.model_dump(),
                training.method,
                training.seed,
            ]
        )
        if folder.exists():
            record = folder / "training.json"
            if not record.exists() or orjson.loads(record.read_bytes())["inputs"] != inputs:
                raise InputError(f"{folder} was trained on other data or settings. Choose another --out, or delete it.")
            return
        if not any(example.label for example in found):
            raise InputError(f"The claims give the {name} stage no positive example to learn from.")
        _log.info("Training %s from %s on %d examples", name, recipe.base, len(found))
        torch.set_num_threads(self._models.scheduler.workers.count)
        checkpoint = self._out / f".{name}-{inputs}.safetensors"
        trainer = ClassifierTrainer(base, role, recipe, training)
        trainer.fit(found, claim_first, checkpoint, lambda done, total: self._progress(f"Training {name}", done, total))
        with atomic_folder(folder) as partial:
            trainer.save(partial)
            write_json(partial / "training.json", {"inputs": inputs, "examples": len(found), **recipe.model_dump()})
        checkpoint.unlink(missing_ok=True)

    async def _calibrate(self, name: str) -> None:
        observe = {"abstracts": self._observe_abstracts, "rationales": self._observe_sentences}.get(name)
        if observe is None:
            name, observe = "sufficiency" if self._two_step else "stance", self._observe_decisions
            self._set(name, {"threshold": 0.0})  # every abstract gets a label, so that each threshold can be tried
        seen = await self._each(f"Calibrating {name}", self._held_out, observe)
        truths = [truth for _, truth in seen]
        wanted = sum(truths) if name == "rationales" else sum(len(claim.gold or ()) for claim in self._held_out)
        beta = _ABSTRACT_BETA if name == "abstracts" else 1.0
        self._set(name, calibrate([scored.features for scored, _ in seen], truths, wanted, beta))

    def _set(self, name: str, changes: dict[str, Any]) -> None:
        stage = self._stages[name]
        self._stages[name] = replace(stage, settings=stage.settings.model_copy(update=changes))

    async def _observe_abstracts(self, claim: Claim) -> list[_Observation]:
        scored = await self._verifier.score_abstracts(claim.text)
        return [(abstract, str(abstract.item.id) in (claim.gold or ())) for abstract in scored]

    async def _observe_sentences(self, claim: Claim) -> list[_Observation]:
        return [
            (sentence, sentence.item in gold.sentences)
            for doc_id, gold in (claim.gold or {}).items()
            for sentence in await self._verifier.score_sentences(claim.text, self._corpus[doc_id])
        ]

    async def _observe_decisions(self, claim: Claim) -> list[_Observation]:
        seen: list[_Observation] = []
        for abstract in await self._verifier.select_abstracts(claim.text):
            if rationale := await self._rationale(claim, abstract.item):
                decision, _ = await self._verifier.decide(claim.text, abstract, rationale)
                gold = (claim.gold or {}).get(str(abstract.item.id))
                seen.append((decision, decision.item is (gold.label if gold else Verdict.NOT_ENOUGH_INFO)))
        return seen

    async def _rationale(self, claim: Claim, document: Document) -> list[Scored[int]]:
        return self._verifier.select_sentences(await self._verifier.score_sentences(claim.text, document))

    async def _each(self, task: str, claims: Sequence[Claim], work: Callable[[Claim], Awaitable[list[_T]]]) -> list[_T]:
        found: list[_T] = []
        done = 0
        async with aclosing(in_order(work, claims, 32)) as stream:
            async for items in stream:
                found += items
                done += 1
                self._progress(task, done, len(claims))
        return found
