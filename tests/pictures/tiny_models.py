"""Encoders with tiny random weights, in the published layout, and a loopback hub that has them."""

import contextlib
import hashlib
import http.server
import json
import re
import string
import threading
from urllib.parse import unquote, urlsplit

import numpy as np
from safetensors.numpy import save_file

from confdiff_jax._support.hub import REVISIONS

WIDTH, LAYERS, WINDOW = 16, 4, 40
WORDS = ["we", "saw", "a", "query", "red", "blue", "dog", "cat", "car", "bus"]
SIZES = {
    "hidden_size": WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 2,
    "hidden_act": "gelu",
}


def _write(folder, shapes, seed, **files):
    """A name in `shapes` that ends in a point is a layer, with a weight and a bias."""
    rng, weights = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        parts = {"weight": shape, "bias": shape[:1]} if name.endswith(".") else {"": shape}
        for part, size in parts.items():
            is_scale = len(size) == 1 and part != "bias"
            spread = 0.1 if len(size) == 1 else np.prod(size[1:]) ** -0.5
            weights[name + part] = rng.normal(is_scale, spread, size).astype(np.float32)
    folder.mkdir(parents=True)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def _blocks(shapes):
    return {f"encoder.layer.{n}.{name}": v for n in range(LAYERS) for name, v in shapes.items()}


def bert(folder, seed=0):
    letters = string.ascii_lowercase + string.digits + string.punctuation
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    vocabulary += [f"##{letter}" for letter in letters] + [w for w in WORDS if len(w) > 1]
    block = {
        **{f"attention.self.{name}.": (WIDTH, WIDTH) for name in ("query", "key", "value")},
        "attention.output.dense.": (WIDTH, WIDTH),
        "attention.output.LayerNorm.": (WIDTH,),
        "intermediate.dense.": (24, WIDTH),
        "output.dense.": (WIDTH, 24),
        "output.LayerNorm.": (WIDTH,),
    }
    shapes = _blocks(block) | {
        "embeddings.word_embeddings.weight": (len(vocabulary), WIDTH),
        "embeddings.position_embeddings.weight": (WINDOW, WIDTH),
        "embeddings.token_type_embeddings.weight": (2, WIDTH),
        "embeddings.LayerNorm.": (WIDTH,),
    }
    config = SIZES | {
        "model_type": "bert",
        "intermediate_size": 24,
        "vocab_size": len(vocabulary),
        "max_position_embeddings": WINDOW,
    }
    reading = {"tokenizer_class": "BertTokenizer", "model_max_length": WINDOW}
    pieces = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    numbers = {token: number for number, token in enumerate(vocabulary)}
    steps = dict.fromkeys(("clean_text", "handle_chinese_chars", "lowercase"), True)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "BertNormalizer", "strip_accents": None, **steps},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": pieces | {"max_input_chars_per_word": 100, "vocab": numbers},
    }
    return _write(
        folder, shapes, seed, config=config, tokenizer_config=reading, tokenizer=tokenizer
    )


def dinov2(folder):
    block = {
        **{f"attention.attention.{name}.": (WIDTH, WIDTH) for name in ("query", "key", "value")},
        "attention.output.dense.": (WIDTH, WIDTH),
        "mlp.fc1.": (2 * WIDTH, WIDTH),
        "mlp.fc2.": (WIDTH, 2 * WIDTH),
        **dict.fromkeys(["norm1.", "norm2.", "layer_scale1.lambda1"], (WIDTH,)),
        "layer_scale2.lambda1": (WIDTH,),
    }
    shapes = _blocks(block) | {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.mask_token": (1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + 7**2, WIDTH),
        "embeddings.patch_embeddings.projection.": (WIDTH, 3, 4, 4),
        "layernorm.": (WIDTH,),
    }
    config = SIZES | {
        "model_type": "dinov2",
        "mlp_ratio": 2,
        "patch_size": 4,
        "image_size": 28,
        "layer_norm_eps": 1e-6,
    }
    steps = dict.fromkeys(["do_resize", "do_center_crop", "do_rescale", "do_normalize"], True) | {
        "image_processor_type": "BitImageProcessor",
        "size": {"shortest_edge": 19},
        "crop_size": {"height": 16, "width": 16},
        "resample": 3,
        "image_mean": [0.485, 0.456, 0.406],
        "image_std": [0.229, 0.224, 0.225],
    }
    return _write(folder, shapes, 0, config=config, preprocessor_config=steps)


class _Hub(http.server.BaseHTTPRequestHandler):
    """Answers the three kinds of request that the hub's client makes to download a model."""

    def do_GET(self):
        self.server.requests.append(f"{self.requestline}\n{self.headers}")
        self.server.is_awake.wait()
        path = unquote(urlsplit(self.path).path)
        name, kind, rest = re.match(r"(?:/api/models)?/([^/]+/[^/]+)/?([^/]*)(.*)", path).groups()
        if not (folder := self.server.models.get(name)):
            self.send_error(404)
            return
        commit = REVISIONS.get(name, "c0" * 20)
        if kind == "resolve":
            body = (folder / rest.split("/", 2)[2]).read_bytes()
        elif kind == "tree":
            sizes = {file.name: file.stat().st_size for file in folder.iterdir()}
            listed = [{"type": "file", "path": n, "size": s, "oid": n} for n, s in sizes.items()]
            body = json.dumps(listed).encode()
        else:
            siblings = [{"rfilename": file.name} for file in folder.iterdir()]
            body = json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", commit)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(models):
    """Yields a hub with these folders by name. It keeps its `requests`, and hangs unless awake."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as hub:
        hub.models, hub.requests, hub.is_awake = dict(models), [], threading.Event()
        hub.is_awake.set()
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield hub
        hub.is_awake.set()
        hub.shutdown()
