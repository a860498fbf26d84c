"""Tiny random Llama models, the files that hold them, and a plain reference."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

WIDTH, HIDDEN, HEADS, KEY_HEADS, HEAD_SIZE, LAYERS, CONTEXT = 256, 96, 4, 2, 48, 2, 64
EPS, THETA = 0.01, 500.0
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}

FLOATS = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}
GGML_TYPES = {"F32": 0, "F16": 1, "BF16": 30, "Q4_0": 2, "Q8_0": 8, "Q4_K": 12, "Q6_K": 14}

# By GGUF's names: the name in transformers, and the shape.
OF_LAYER = {
    "attn_norm": ("input_layernorm", (WIDTH,)),
    "attn_q": ("self_attn.q_proj", (HEADS * HEAD_SIZE, WIDTH)),
    "attn_k": ("self_attn.k_proj", (KEY_HEADS * HEAD_SIZE, WIDTH)),
    "attn_v": ("self_attn.v_proj", (KEY_HEADS * HEAD_SIZE, WIDTH)),
    "attn_output": ("self_attn.o_proj", (WIDTH, HEADS * HEAD_SIZE)),
    "ffn_norm": ("post_attention_layernorm", (WIDTH,)),
    "ffn_gate": ("mlp.gate_proj", (HIDDEN, WIDTH)),
    "ffn_up": ("mlp.up_proj", (HIDDEN, WIDTH)),
    "ffn_down": ("mlp.down_proj", (WIDTH, HIDDEN)),
}


@dataclass
class Weights:
    kind: str
    stored: np.ndarray
    values: np.ndarray
    transformers_name: str = ""


def quantized(rng: np.random.Generator, kind: str, blocks: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The fields of random blocks, and their weights. Scales are powers of two, so that packing rounds nothing."""

    def integers(low: int, high: int, *shape: int) -> np.ndarray:
        return rng.integers(low, high, (blocks, *shape))

    def nibbles(codes: np.ndarray) -> np.ndarray:
        return (codes[..., 0, :] & 15 | (codes[..., 1, :] & 15) << 4).astype("u1")

    scale = 2.0 ** integers(-1, 1, 1, 1)
    if kind == "Q8_0":
        codes, scale = integers(-128, 128, 1, 32), scale / 1024
        return [scale.astype("f2"), codes.astype("i1")], codes * scale
    if kind == "Q4_0":
        codes, scale = integers(0, 16, 2, 16), scale / 64
        return [scale.astype("f2"), nibbles(codes)], (codes - 8) * scale
    if kind == "Q4_K":
        codes, factors, scale = integers(0, 16, 8, 32), integers(0, 64, 2, 8), scale / 4096
        first, last = factors[..., :4], factors[..., 4:]
        fields = [scale.astype("f2"), (8 * scale).astype("f2"), (first | last >> 4 << 6).astype("u1"), nibbles(last)]
        weights = scale * (factors[:, 0, :, None] * codes - 8 * factors[:, 1, :, None])
        return [*fields, nibbles(codes.reshape(-1, 4, 2, 32))], weights
    codes, factors, scale = integers(0, 64, 2, 4, 32), integers(-128, 128, 16, 1), scale / 16384
    high = (codes >> 4 << 2 * np.arange(4)[:, None]).sum(2).astype("u1")
    fields = [nibbles(codes.reshape(-1, 2, 2, 64)), high, factors.astype("i1"), scale.astype("f2")]
    return fields, scale * factors * (codes.reshape(-1, 16, 16) - 32)


def random_weights(rng: np.random.Generator, kind: str, shape: tuple[int, ...], transformers_name: str) -> Weights:
    if kind in FLOATS:
        drawn = rng.uniform(0.5, 1.5, shape) if len(shape) == 1 else rng.standard_normal(shape) / np.sqrt(shape[1])
        stored = drawn.astype(FLOATS[kind])
        return Weights(kind, stored, stored.astype("f8"), transformers_name)
    blocks = shape[0] * shape[1] // (256 if kind.endswith("K") else 32)
    fields, values = quantized(rng, kind, blocks)
    stored = np.concatenate([field.reshape(blocks, -1).view("u1") for field in fields], 1)
    return Weights(kind, stored.reshape(shape[0], -1), values.reshape(shape), transformers_name)


def slowdowns() -> np.ndarray:
    """By how much Llama 3's scaling divides each frequency."""
    wavelengths = 2 * np.pi * THETA ** (np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
    low, high = LLAMA3["low_freq_factor"], LLAMA3["high_freq_factor"]
    smooth = np.clip((LLAMA3["original_max_position_embeddings"] / wavelengths - low) / (high - low), 0, 1)
    return 1 / ((1 - smooth) / LLAMA3["factor"] + smooth)


class Model:
    """Its tensors have the type `kind`, but for those that `kinds` names."""

    def __init__(self, seed: int, kind: str, *, vocabulary: int = 304, tied: bool = False, **kinds: str) -> None:
        rng = np.random.default_rng(seed)
        tensors = {"token_embd": ("model.embed_tokens", (vocabulary, WIDTH)), "output_norm": ("model.norm", (WIDTH,))}
        if not tied:
            tensors["output"] = ("lm_head", (vocabulary, WIDTH))
        for layer in range(LAYERS):
            for name, (other, shape) in OF_LAYER.items():
                tensors[f"blk.{layer}.{name}"] = (f"model.layers.{layer}.{other}", shape)
        self.tensors = {}
        for name, (other, shape) in tensors.items():
            own = "F32" if len(shape) == 1 and kind not in FLOATS else kinds.get(name.split(".")[-1], kind)
            self.tensors[name] = random_weights(rng, own, shape, other)
        self.vocabulary, self.tied = vocabulary, tied

    def log_probabilities(self, tokens: list[int]) -> np.ndarray:
        """Of the token after each."""
        weights, count = {name: tensor.values for name, tensor in self.tensors.items()}, len(tokens)
        angles = np.arange(count)[:, None] * THETA ** (-np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE) / slowdowns()

        def norm(x: np.ndarray, name: str) -> np.ndarray:
            return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPS) * weights[name]

        def rotated(x: np.ndarray) -> np.ndarray:
            turned = (x[..., : HEAD_SIZE // 2] + 1j * x[..., HEAD_SIZE // 2 :]) * np.exp(1j * angles)
            return np.concatenate([turned.real, turned.imag], -1)

        x = weights["token_embd"][tokens]
        for layer in (f"blk.{number}." for number in range(LAYERS)):
            h = norm(x, layer + "attn_norm")
            q, k, v = (
                (h @ weights[f"{layer}attn_{of}"].T).reshape(count, -1, HEAD_SIZE).swapaxes(0, 1) for of in "qkv"
            )
            k, v = (each.repeat(HEADS // KEY_HEADS, 0) for each in (k, v))
            shares = np.tril(np.exp(rotated(q) @ rotated(k).swapaxes(1, 2) / np.sqrt(HEAD_SIZE)))
            attended = shares / shares.sum(-1, keepdims=True) @ v
            x = x + attended.swapaxes(0, 1).reshape(count, -1) @ weights[layer + "attn_output"].T
            h = norm(x, layer + "ffn_norm")
            gate, up = h @ weights[layer + "ffn_gate"].T, h @ weights[layer + "ffn_up"].T
            x = x + (gate / (1 + np.exp(-gate)) * up) @ weights[layer + "ffn_down"].T
        logits = norm(x, "output_norm") @ weights["token_embd" if self.tied else "output"].T
        return logits - np.log(np.exp(logits).sum(-1, keepdims=True))

    def save_safetensors(self, folder: Path, shards: int = 1, **changes: Any) -> Path:
        config = {
            "model_type": "llama",
            "vocab_size": self.vocabulary,
            "hidden_size": WIDTH,
            "intermediate_size": HIDDEN,
            "num_hidden_layers": LAYERS,
            "num_attention_heads": HEADS,
            "num_key_value_heads": KEY_HEADS,
            "head_dim": HEAD_SIZE,
            "max_position_embeddings": CONTEXT,
            "rms_norm_eps": EPS,
            "rope_theta": THETA,
            "rope_scaling": {"rope_type": "llama3", **LLAMA3},
            "tie_word_embeddings": self.tied,
        }
        (folder / "config.json").write_text(json.dumps(config | changes))
        places = {}
        for shard in range(shards):
            file = f"model-{shard}.safetensors" if shards > 1 else "model.safetensors"
            header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
            data = b""
            for tensor in list(self.tensors.values())[shard::shards]:
                name, offsets = tensor.transformers_name + ".weight", [len(data), len(data) + tensor.stored.nbytes]
                header[name] = {"dtype": tensor.kind, "shape": tensor.values.shape, "data_offsets": offsets}
                data += tensor.stored.tobytes()
                places[name] = file
            text = json.dumps(header).encode()
            (folder / file).write_bytes(struct.pack("<Q", len(text)) + text + data)
        if shards > 1:
            (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
        return folder

    def save_gguf(self, path: Path, changes: dict[str, Any] | None = None) -> Path:
        settings = {
            "general.architecture": "llama",
            "tokenizer.ggml.tokens": ["a", "bc"],
            "llama.block_count": LAYERS,
            "llama.context_length": CONTEXT,
            "llama.embedding_length": WIDTH,
            "llama.feed_forward_length": HIDDEN,
            "llama.attention.head_count": HEADS,
            "llama.attention.head_count_kv": KEY_HEADS,
            "llama.attention.key_length": HEAD_SIZE,
            "llama.attention.layer_norm_rms_epsilon": EPS,
            "llama.rope.freq_base": THETA,
        } | (changes or {})
        tensors = self.tensors | {"rope_freqs": Weights("F32", slowdowns().astype("f4"), slowdowns())}
        header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(settings))
        header += b"".join(gguf_text(key) + gguf_value(value) for key, value in settings.items())
        data = b""
        for name, tensor in tensors.items():
            shape, stored = tensor.values.shape[::-1], tensor.stored
            if name.endswith(("attn_q", "attn_k")):
                stored = stored.reshape(-1, 2, HEAD_SIZE // 2, stored.shape[1]).swapaxes(1, 2)
            header += gguf_text(name + ".weight")
            header += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, GGML_TYPES[tensor.kind], len(data))
            data += stored.tobytes() + bytes(-stored.nbytes % 32)
        path.write_bytes(header + bytes(-len(header) % 32) + data)
        return path


def gguf_text(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()


def gguf_value(value: Any) -> bytes:
    if isinstance(value, list):
        return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(gguf_text, value))
    if isinstance(value, str):
        return struct.pack("<I", 8) + gguf_text(value)
    return struct.pack("<II", 4, value) if isinstance(value, int) else struct.pack("<If", 6, value)
