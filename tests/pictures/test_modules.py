"""BERT and DINOv2 in Flax, against transformers in PyTorch."""

import json
import shutil

import jax
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

from confdiff_jax import InputError, models
from confdiff_jax._support import hub
from tests.pictures.tiny_models import LAYERS, WIDTH, WINDOW

TEXTS = ["We saw a dog.", "Ein schöner Tag, 天気", "a"]
RNG = np.random.default_rng(0)
PICTURES = [
    Image.fromarray(RNG.integers(256, size=(6, 6, 3), dtype=np.uint8)).resize(size, Image.BICUBIC)
    for size in ((301, 200), (64, 99))
]


def their_output(folder, **inputs):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    with torch.inference_mode():
        return transformers.AutoModel.from_pretrained(folder)(**inputs, output_hidden_states=True)


def check_bert(name):
    located, (module, variables, prepare) = hub.locate(str(name)), models.pretrained(name)
    texts = [hub.PREFIXES.get(name, "") + text for text in TEXTS]
    tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(located.folder)
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    theirs = np.stack(their_output(located.folder, **inputs).hidden_states)
    is_token = inputs["attention_mask"].numpy() > 0

    apply = jax.jit(module.apply, static_argnames="method")
    ours = np.asarray(apply(variables, prepare(TEXTS), method="hidden_states"))
    ours = ours[:, :, 0, : is_token.shape[1]]
    np.testing.assert_allclose(ours[:, is_token], theirs[:, is_token], atol=1e-4)
    means = np.mean(theirs, axis=2, where=is_token[..., None]).swapaxes(0, 1)
    np.testing.assert_allclose(apply(variables, prepare(TEXTS)), means, atol=1e-4)


def check_dinov2(name, pictures):
    located, (module, variables, prepare) = hub.locate(str(name)), models.pretrained(name)
    processor = pytest.importorskip("transformers").BitImageProcessorPil
    inputs = processor.from_pretrained(located.folder)(pictures, return_tensors="pt")
    output = their_output(located.folder, **inputs)
    theirs, apply = np.stack(output.hidden_states), jax.jit(module.apply, static_argnames="method")
    ours = apply(variables, prepare(pictures), method="hidden_states")
    # The real model's last states reach 20, where float32 itself is no more exact than this.
    np.testing.assert_allclose(ours, theirs, atol=1e-4 * max(1, np.abs(theirs).max() / 4))
    vectors = np.stack([*theirs[:-1, :, 1:].mean(axis=2), output.pooler_output], axis=1)
    np.testing.assert_allclose(apply(variables, prepare(pictures)), vectors, atol=1e-4)


def test_bert_has_the_same_states_at_every_layer(text_model):
    check_bert(text_model)


def test_dinov2_has_the_same_states_at_every_layer(picture_model):
    check_dinov2(picture_model, PICTURES)


def test_so_have_the_real_defaults(real_weights):
    check_bert(hub.DEFAULTS["text"])
    check_dinov2(hub.DEFAULTS["pictures"], PICTURES[:1])
    assert {hub.locate(name).checksum: name for name in hub.DEFAULTS.values()} == hub.CHECKSUMS


def test_the_example_in_the_docs_runs(real_weights, blocks):
    (example,) = blocks("docs/pictures-and-encoders.md", "python")
    exec(example, {})


def test_a_long_text_is_the_mean_of_its_parts_by_their_tokens(text_model):
    module, variables, prepare = models.pretrained(text_model)
    parts = ["dog " * (WINDOW - 2), "cat " * 8]
    whole, first, second = module.apply(variables, prepare(["".join(parts), *parts]))
    assert whole.shape == (LAYERS + 1, WIDTH)
    np.testing.assert_allclose(whole, np.average([first, second], 0, [WINDOW, 10]), atol=1e-5)


def test_the_variables_are_those_of_the_module_and_have_gradients(text_model):
    module, variables, prepare = models.pretrained(text_model)
    tokens = prepare(TEXTS)
    fresh = jax.eval_shape(module.init, jax.random.key(0), tokens)
    assert jax.tree.map(np.shape, fresh) == jax.tree.map(np.shape, variables)
    slopes = jax.jit(jax.grad(lambda v: module.apply(v, tokens)[:, -1, 0].sum()))(variables)
    assert all(np.isfinite(each).all() and each.any() for each in jax.tree.leaves(slopes))


def test_weights_under_a_head_with_old_names_and_half_precision_are_read(text_model, tmp_path):
    folder = shutil.copytree(text_model, tmp_path / "old")
    old = {
        "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): array
        for name, array in load_file(folder / "model.safetensors").items()
    }
    save_file({name: a.astype(np.float16) for name, a in old.items()}, folder / "model.safetensors")
    ours, expected = (jax.tree.leaves(models.pretrained(each)[1]) for each in (folder, text_model))
    for found, wanted in zip(ours, expected, strict=True):
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, wanted, atol=2e-3)


def test_another_kind_of_model_and_a_bare_text_are_refused(text_model, tmp_path):
    with pytest.raises(InputError, match="list"):
        models.pretrained(text_model)[2]("one text")
    config = shutil.copytree(text_model, tmp_path / "other") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"hidden_act": "relu"}))
    with pytest.raises(InputError, match=r"other.*BERT"):
        models.pretrained(config.parent)
