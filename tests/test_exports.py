import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from parevo import InputError
from parevo.backends.pytorch import TorchEncoder, load_model
from parevo.backends.tokenizer import Tokenizer
from parevo.exporters import cache, convert, worker
from parevo.exporters.cache import ensure_export
from parevo.formats.checkpoints import find_checkpoint
from parevo.models.labels import find_head
from tests.support import CLAIMS, EMBEDDER, NLI, RANKER, T5, parevo, parse_lines


def opened(name, precision):
    checkpoint = find_checkpoint(name)
    export = ensure_export(checkpoint, precision)
    assert export.manifest.form == precision
    return export.open(), Tokenizer.from_folder(export.folder, checkpoint.window)


@pytest.mark.parametrize("name", [RANKER, NLI, EMBEDDER])
def test_int8_gives_the_same_bits_alone_and_in_any_batch(name):
    backend, tokenizer = opened(name, "int8")
    rows = [tokenizer.pair(a, b, claim_first=True) for a in CLAIMS[:8] for b in CLAIMS[8:16]]
    assert len({len(row.ids) for row in rows}) < len(rows) / 2, "rows must really share passes"
    alone = [backend.run([row])[0] for row in rows]
    order = random.Random(0).sample(range(len(rows)), len(rows))
    for index, output in zip(order, backend.run([rows[index] for index in order]), strict=True):
        assert np.array_equal(output, alone[index])


@pytest.mark.parametrize("name", [RANKER, NLI])
def test_fp32_equals_pytorch_from_the_shortest_input_to_the_whole_window(name):
    backend, tokenizer = opened(name, "fp32")
    rows = [tokenizer.pair("A.", " ".join((CLAIMS * 3)[:count]), claim_first=False) for count in (0, 1, 12, 66)]
    assert len(rows[-1].ids) == 512
    reference = TorchEncoder(load_model(find_checkpoint(name)))
    np.testing.assert_allclose(backend.run(rows), reference.run(rows), atol=1e-3)


def test_the_context_is_cut_and_the_claim_never():
    _, tokenizer = opened(RANKER, "fp32")
    claim = "word " * 300 + "zebra"
    assert tokenizer.decode(tokenizer.pair(claim, "other " * 900, claim_first=False).ids).endswith(claim)
    with pytest.raises(InputError, match="too many"):
        tokenizer.pair("word " * 510, "other " * 900, claim_first=False)


@pytest.mark.parametrize("name", [RANKER, NLI, T5])
def test_special_tokens_in_text_stay_text(name):
    _, tokenizer = opened(name, "int8")
    ids = tokenizer.single("a [SEP] b [CLS] c [MASK] </s> <pad> <extra_id_0> d").ids
    allowed = set(tokenizer.single("<").ids) - set(tokenizer.single("").ids)  # T5 has no "<" and makes it unknown
    assert not (tokenizer.special_ids - allowed).intersection(ids[1:-1])


def test_exports_are_named_by_content(tiny_checkpoint, tmp_path, monkeypatch):
    folder = tiny_checkpoint()
    (line,) = parse_lines(parevo("export", folder, "--precision", "half").stdout)
    assert (line["form"], line["fallback"]) == ("fp16", None)
    weights = onnx.load(f"{line['folder']}/model.onnx").graph.initializer
    assert onnx.TensorProto.FLOAT16 in {tensor.data_type for tensor in weights}

    monkeypatch.setattr(cache, "_run_worker", lambda *_: pytest.fail("exported again"))
    moved = shutil.copytree(folder, tmp_path / "moved")
    assert str(ensure_export(find_checkpoint(str(moved)), "half").folder) == line["folder"]
    shutil.copy(tiny_checkpoint(bias=[1, 2]) / "model.safetensors", moved)
    assert find_checkpoint(str(moved)).content != find_checkpoint(str(folder)).content


def test_half_precision_of_t5_is_bf16():
    export = ensure_export(find_checkpoint(T5), "half")
    graph = onnx.load(export.folder / "decoder.onnx", load_external_data=False).graph
    types = {tensor.data_type for tensor in graph.initializer}
    assert export.manifest.form == "bf16"
    assert onnx.TensorProto.BFLOAT16 in types and onnx.TensorProto.FLOAT16 not in types


def test_a_form_outside_its_tolerance_gives_way_to_fp32(tiny_checkpoint, tmp_path, caplog):
    checkpoint = find_checkpoint(str(tiny_checkpoint(spread=1.0)))  # such large random weights magnify any rounding
    worker.export(checkpoint, "int8", tmp_path)
    export = ensure_export(checkpoint, "int8", tmp_path)
    assert export.manifest.form == "fp32"
    assert "int8 form differs from PyTorch" in export.fallback
    assert "Using fp32" in caplog.text


def test_a_failed_export_leaves_nothing_behind(tiny_checkpoint, tmp_path, monkeypatch):
    def full_disk(_, path):
        path.write_text("half a graph")
        raise OSError("No space left on device")

    monkeypatch.setattr(convert, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        worker.export(find_checkpoint(str(tiny_checkpoint())), "fp32", tmp_path)
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


def test_models_can_be_fetched_from_several_threads(tmp_path, monkeypatch):
    names = [RANKER, NLI, EMBEDDER, T5]
    expected = [find_checkpoint(name) for name in names]
    monkeypatch.setenv("PAREVO_CACHE", str(tmp_path))  # no receipts, so the hub is asked again
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(find_checkpoint, names)) == expected


def test_pickled_weights_are_refused(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "pytorch_model.bin").write_bytes(b"never read")
    with pytest.raises(InputError, match="no pickles"):
        find_checkpoint(str(tmp_path))


def test_labels_go_by_name_or_by_setting_never_by_position(tiny_checkpoint):
    folder = tiny_checkpoint(outputs=3)
    with pytest.raises(InputError, match=r"LABEL_0, LABEL_1, LABEL_2\. Set checker\.labels"):
        find_head(find_checkpoint(str(folder)), None, "entailment", "checker")
    given = find_head(find_checkpoint(str(folder)), ["neutral", "contradiction", "entailment"], "stance", "stance")
    assert given.classes == ((1,), (2,))

    config = json.loads((folder / "config.json").read_text())
    config["id2label"] = {"2": "REFUTES", "0": "Supports", "1": "NEI"}
    (folder / "config.json").write_text(json.dumps(config))
    assert find_head(find_checkpoint(str(folder)), None, "three-way", "stance").classes == ((2,), (1,), (0,))
    with pytest.raises(InputError, match="a sequence classifier is needed"):
        find_head(find_checkpoint(T5), None, "stance", "stance")
