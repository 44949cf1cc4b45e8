"""The built-in verifier as a target: fast for queries, in fp32 for confirmations."""

from typing import Any

from parevo.config import StageSettings, VerifierSettings
from parevo.formats.checkpoints import Checkpoint
from parevo.formats.files import digest
from parevo.models.labels import Head, find_head
from parevo.models.loader import Models, Precision
from parevo.protocols import Progress
from parevo.records import Document, Result
from parevo.retrieval.indexes import open_retriever
from parevo.scheduling.tasks import Lazy, gather
from parevo.verification.rerrfact import FEATURES, Stage, Verifier, role_of


async def find_stage(models: Models, name: str, settings: StageSettings, *, two_step: bool) -> tuple[Checkpoint, Head]:
    checkpoint = await models.checkpoint(settings.model, "classifier")
    return checkpoint, find_head(checkpoint, settings.labels, role_of(name, two_step=two_step), f"verifier.{name}")


async def open_stage(
    models: Models, name: str, settings: StageSettings, precision: Precision, *, two_step: bool
) -> Stage:
    checkpoint, head = await find_stage(models, name, settings, two_step=two_step)
    return Stage(await models.classifier(checkpoint, precision), head, settings)


class BuiltinTarget:
    def __init__(self, verifier: Verifier, models: Models, identity: dict[str, Any]) -> None:
        self.verifier = verifier
        self.identity = identity
        self._models = models
        self._verdicts = models.scheduler.memo("verdicts", verifier.verify)
        self._confirmations = models.scheduler.memo("confirmations", self._verify_in_fp32)
        self._twin = Lazy(self._open_twin)  # flips are rare, so the fp32 models load at the first one

    @classmethod
    async def open(
        cls,
        settings: VerifierSettings,
        corpus: list[Document],
        models: Models,
        precision: Precision,
        progress: Progress,
    ) -> "BuiltinTarget":
        two_step = settings.sufficiency is not None
        # Every model is found and its labels are checked before anything slow starts.
        found = {name: await find_stage(models, name, s, two_step=two_step) for name, s in _stages(settings).items()}
        opened: list[Any] = await gather(
            [open_retriever(corpus, settings.retrieval, models, progress), _open_stages(settings, models, precision)]
        )
        identity = {"kind": "a built-in verifier", **settings.model_dump(mode="json")}
        identity["corpus"] = digest([(document.id, document.title, document.sentences) for document in corpus])
        for name, (checkpoint, _) in found.items():
            identity[name]["model"] = models.describe(checkpoint, precision)
        if settings.retrieval.mode != "sparse":
            embedder = await models.checkpoint(settings.retrieval.embedder, "embedder")
            identity["retrieval"]["embedder"] = {"name": embedder.name, "content": embedder.content}
        return cls(Verifier(settings, *opened), models, identity)

    async def verify(self, claim: str) -> Result:
        return await self._verdicts(claim)

    async def confirm(self, claim: str) -> Result:
        return await self._confirmations(claim)

    async def _verify_in_fp32(self, claim: str) -> Result:
        return await (await self._twin()).verify(claim)

    async def _open_twin(self) -> Verifier:
        settings = self.verifier.settings
        return Verifier(settings, self.verifier.retriever, await _open_stages(settings, self._models, "fp32"))


def _stages(settings: VerifierSettings) -> dict[str, StageSettings]:
    return {name: stage for name in FEATURES if (stage := getattr(settings, name))}


async def _open_stages(settings: VerifierSettings, models: Models, precision: Precision) -> dict[str, Stage]:
    chosen, two_step = _stages(settings), settings.sufficiency is not None
    stages = await gather(open_stage(models, name, s, precision, two_step=two_step) for name, s in chosen.items())
    return dict(zip(chosen, stages, strict=True))
