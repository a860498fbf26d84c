"""The engine of examples/llama, through its command line."""

import os
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from llama_models import CONTEXT, LLAMA3, THETA, Model, gguf_text

ENGINE = os.environ.get("LLAMA_EXAMPLE", "")
pytestmark = pytest.mark.skipif(not ENGINE, reason="LLAMA_EXAMPLE does not name the program of examples/llama")

# The tests share these sizes, and so their kernels.
SMALL = {"device": "cpu", "type": "f32", "sequences": 2, "chunk": 16, "page_size": 8, "max_tokens": 6}

Answer = list[tuple[int, float]]


def flags(options: dict[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def start(path: Path, text: str, env: dict[str, str] | None = None, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [ENGINE, path, *flags(SMALL | options)],
        input=text,
        env=os.environ | (env or {}),
        capture_output=True,
        errors="replace",
        timeout=600,
        check=False,
    )


def serve(path: Path, prompts: list[list[int]], env: dict[str, str] | None = None, **options: Any) -> list[Answer]:
    done = start(path, "".join(" ".join(map(str, prompt)) + "\n" for prompt in prompts), env, **options)
    assert (done.returncode, done.stderr) == (0, "")
    answers: list[Answer] = [[] for _ in prompts]
    for number, token, log_probability in map(str.split, filter(None, done.stdout.splitlines())):
        answers[int(number)].append((int(token), float(log_probability)))
    return answers


def refusal(path: Path, text: str = "", **options: Any) -> str:
    done = start(path, text, **options)
    assert done.returncode == 1, done.stderr
    return done.stderr


def prompts_of(*lengths: int) -> list[list[int]]:
    return [np.random.default_rng(length).integers(0, 304, length).tolist() for length in lengths]


def check_greedy(model: Model, path: Path, prompts: list[list[int]], tolerance: float = 2e-5, **options: Any) -> None:
    for prompt, answer in zip(prompts, serve(path, prompts, **options)):
        assert len(answer) == min((SMALL | options)["max_tokens"], CONTEXT - len(prompt))
        tokens, found = map(list, zip(*answer))
        expected = model.log_probabilities(prompt + tokens[:-1])[len(prompt) - 1 :]
        np.testing.assert_allclose(found, expected[range(len(tokens)), tokens], rtol=0, atol=tolerance)
        np.testing.assert_allclose(found, expected.max(1), rtol=0, atol=tolerance)


@pytest.mark.parametrize(("kind", "shards", "tied"), [("F32", 1, False), ("F16", 3, False), ("BF16", 1, True)])
def test_safetensors(tmp_path: Path, kind: str, shards: int, tied: bool) -> None:
    model = Model(1, kind, tied=tied)
    check_greedy(model, model.save_safetensors(tmp_path, shards), prompts_of(21))


def test_the_configuration_of_transformers_5(tmp_path: Path) -> None:
    model, rope = Model(2, "F32"), {"rope_type": "llama3", "rope_theta": THETA, **LLAMA3}
    path = model.save_safetensors(tmp_path, rope_theta=None, rope_scaling=None, rope_parameters=rope)
    check_greedy(model, path, prompts_of(21))


def test_gguf_of_floats(tmp_path: Path) -> None:
    model = Model(3, "F16", attn_norm="F32", ffn_down="BF16")
    check_greedy(model, model.save_gguf(tmp_path / "model.gguf"), prompts_of(21))


def test_gguf_of_each_quantized_type(tmp_path: Path) -> None:
    model = Model(4, "Q4_K", tied=True, token_embd="Q6_K", attn_v="Q6_K", attn_output="Q4_0", ffn_down="Q8_0")
    check_greedy(model, model.save_gguf(tmp_path / "model.gguf"), prompts_of(3), chunk=1)


def check_bf16(folder: Path, device: str) -> None:
    model = Model(5, "BF16")
    # Two units in the last place of a bf16 as large as the greatest logits, which are near 3.
    check_greedy(model, model.save_safetensors(folder), prompts_of(13, 1), 2**-5, device=device, type="bf16")


def test_bf16_on_the_simulator(tmp_path: Path) -> None:
    check_bf16(tmp_path, "sim:sm_90")


def test_bf16_on_a_gpu(tmp_path: Path, torch: Any) -> None:
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    check_bf16(tmp_path, "cuda")


@pytest.mark.parametrize("cache_tokens", [64, 256])
def test_sequences_share_the_cache(tmp_path: Path, cache_tokens: int) -> None:
    model = Model(6, "F32")
    prompts = prompts_of(5, 40, 1, 17, CONTEXT - 2, 16, 9)
    check_greedy(model, model.save_safetensors(tmp_path), prompts, cache_tokens=cache_tokens)


def test_a_sequence_ends_with_a_stop_token(tmp_path: Path) -> None:
    model, prompts = Model(7, "F32"), prompts_of(4)
    [whole] = serve(model.save_safetensors(tmp_path), prompts)
    model.save_safetensors(tmp_path, eos_token_id=[303, whole[2][0]])
    assert serve(tmp_path, prompts) == [whole[:3]]
    assert serve(tmp_path, prompts, no_stop=1) == [whole]


@pytest.fixture(scope="module")
def wide_model(tmp_path_factory: pytest.TempPathFactory) -> tuple[Path, np.ndarray]:
    """The sampler takes its vocabulary in two pieces. Gives the log-probabilities after the token 0 too."""
    model = Model(8, "F32", vocabulary=16384 + 304)
    for head in (model.tensors["output"].stored, model.tensors["output"].values):
        head[:16000] /= 4
        head[16000:] *= 4
    return model.save_safetensors(tmp_path_factory.mktemp("wide")), model.log_probabilities([0])[0]


@pytest.mark.parametrize(("temperature", "top_k", "top_p"), [(1.5, 0, 1), (4, 7, 1), (1, 0, 0.8), (2, 12, 0.7)])
def test_samples_follow_the_distribution(
    wide_model: tuple[Path, np.ndarray], temperature: float, top_k: int, top_p: float
) -> None:
    (path, log_probabilities), count = wide_model, 300
    order = np.argsort(-log_probabilities)[: top_k or None]
    weights = np.exp(log_probabilities[order] / temperature)
    weights = weights[np.cumsum(weights) - weights < top_p * weights.sum()]
    answers = serve(path, [[0]] * count, max_tokens=1, temperature=temperature, top_k=top_k, top_p=top_p)
    tokens, found = map(list, zip(*(answer[0] for answer in answers)))
    np.testing.assert_allclose(found, log_probabilities[tokens], rtol=0, atol=1e-4)
    kept = order[: len(weights)].tolist()
    assert set(tokens) == set(kept) if len(kept) < 10 else set(tokens) <= set(kept)
    # Kolmogorov and Smirnov's test, which right samples fail once in a thousand seeds.
    counts = np.bincount(tokens, minlength=len(log_probabilities))[kept]
    assert np.abs(np.cumsum(counts / count - weights / weights.sum())).max() < 1.95 / np.sqrt(count)


def test_a_seed_gives_the_same_tokens_beside_any_others(tmp_path: Path) -> None:
    path, prompts = Model(9, "F32").save_safetensors(tmp_path), prompts_of(3, 20, 20)
    first, second, third = ([token for token, _ in each] for each in serve(path, prompts, temperature=1, seed=5))
    [alone] = serve(path, prompts[2:], temperature=1, seed=7)
    assert [token for token, _ in alone] == third != second != first


def test_a_bundle_serves_with_no_compiler(tmp_path: Path) -> None:
    model, bundle = Model(10, "BF16"), tmp_path / "llama.bundle"
    path = model.save_safetensors(tmp_path)
    serve(path, [], save_bundle=bundle)
    bare = {"PATH": "/nowhere", "TILEWRIGHT_CC": "/nowhere/cc", "TILEWRIGHT_CACHE_DIR": str(tmp_path / "cache")}
    check_greedy(model, path, prompts_of(19, 2, 7), bundle=bundle, env=bare)
    assert "compiling is frozen" in refusal(path, bundle=bundle, type="bf16")


def test_wrong_prompts_and_weights_are_named(tmp_path: Path) -> None:
    model = Model(11, "F32")
    path = model.save_safetensors(tmp_path)
    assert "'2x' is no token id" in refusal(path, "1 2x")
    assert "prompt 1 has the token 304, but the model's are 0 to 303" in refusal(path, "1\n304")
    assert "prompt 0 has 64 tokens, but must have 1 to 63" in refusal(path, "1 " * CONTEXT)
    model.tensors["output"].stored[5, 5] = np.nan
    assert "the logits of prompt 0 are not finite" in refusal(model.save_safetensors(tmp_path), "1", temperature=1)


@pytest.fixture(scope="module")
def model() -> Model:
    return Model(12, "F16")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "gpt2"}, "config.json: 'model_type' is 'gpt2', but this engine supports only llama"),
        ({"rope_scaling": {"type": "yarn"}}, "'rope_scaling.type' is 'yarn'"),
        ({"quantization_config": {"quant_method": "gptq"}}, "'quantization_config.quant_method' is 'gptq'"),
        ({"hidden_size": None}, "'hidden_size' is missing"),
        ({"num_attention_heads": 0}, "'num_attention_heads' is 0, but must be an integer from 1"),
        ({"num_key_value_heads": 3}, "4 query heads cannot share 3 key heads"),
        ({"head_dim": 2**24}, "a head has 16777216 features"),
        ({"rms_norm_eps": "small"}, "'rms_norm_eps' must be a number"),
        ({"vocab_size": 2**24}, "'model.embed_tokens.weight' has the shape [304, 256], but the configuration asks"),
        ({"num_hidden_layers": 2**24}, "'model.layers.2.input_layernorm.weight' is missing"),
        ({"num_hidden_layers": 1}, "'model.layers.1.input_layernorm.weight' is no part of a Llama model"),
    ],
)
def test_a_wrong_configuration_is_named(tmp_path: Path, model: Model, changes: dict[str, Any], cause: str) -> None:
    assert cause in refusal(model.save_safetensors(tmp_path, **changes))


def test_damaged_safetensors_are_named(tmp_path: Path, model: Model) -> None:
    assert "config.json: No such file" in refusal(tmp_path)
    file = model.save_safetensors(tmp_path) / "model.safetensors"
    whole = file.read_bytes()
    for damaged, cause in [
        (b"", "model.safetensors: the file is empty"),
        (whole[:-1], "but tensor 'model.layers.1.mlp.down_proj.weight' takes 49152 from byte"),
        (struct.pack("<Q", 2**63) + whole[8:], f"but its header takes {2**63} from byte 8"),
        (whole.replace(b"{", b"!", 1), "model.safetensors: its JSON is damaged"),
        (struct.pack("<Q", 2 * 10**5) + b"[" * 10**5 + b"]" * 10**5, "its JSON is no object"),
        (whole.replace(b'"F16"', b'"I16"', 1), "'model.embed_tokens.weight' has the type I16"),
        (whole.replace(b'"shape"', b'"shapy"', 1), "the entry of tensor 'model.embed_tokens.weight' is damaged"),
        (whole.replace(b"[304,", b"[-30,", 1), "'shape' of tensor 'model.embed_tokens.weight' must hold counts"),
        (whole.replace(b"[0, ", b"[2, ", 1), "lies from 2 to 155648, but its shape takes 155648 bytes"),
        (whole.replace(b"[0, 155648]", b"[2, 155650]"), "and 'model.norm.weight' overlap"),
    ]:
        file.write_bytes(damaged)
        assert cause in refusal(tmp_path)
    model.save_safetensors(tmp_path, shards=2)
    (tmp_path / "model-1.safetensors").unlink()
    assert "model-1.safetensors: No such file" in refusal(tmp_path)


def test_damaged_gguf_is_named(tmp_path: Path, model: Model) -> None:
    file = tmp_path / "model.gguf"
    assert "'general.architecture' is 'qwen2'" in refusal(model.save_gguf(file, {"general.architecture": "qwen2"}))
    assert "no mixture of experts" in refusal(model.save_gguf(file, {"llama.expert_count": 8}))
    whole = model.save_gguf(file).read_bytes()

    def changed(name: str, distance: int, layout: str, value: int) -> bytes:
        at = whole.index(gguf_text(name)) + len(gguf_text(name)) + distance
        return whole[:at] + struct.pack(layout, value) + whole[at + struct.calcsize(layout) :]

    for damaged, cause in [
        (b"ggml" + whole[4:], "model.gguf: this is no GGUF file"),
        (whole[:4] + struct.pack(">I", 3) + whole[8:], "its version of GGUF is 50331648"),
        (whole[:-1], "but tensor 'rope_freqs.weight' takes 96 from byte"),
        (whole[:8] + struct.pack("<Q", 2**60) + whole[16:], "the name of tensor 22"),
        (changed("general.architecture", 4, "<Q", 2**62), f"setting 'general.architecture' takes {2**62} from"),
        (changed("tokenizer.ggml.tokens", 8, "<Q", 2**62), "setting 'tokenizer.ggml.tokens' is damaged"),
        (changed("llama.block_count", 0, "<I", 13), "setting 'llama.block_count' has the unsupported type 13"),
        (changed("output.weight", 0, "<I", 2**31), "tensor 'output.weight' is damaged"),
        (changed("output.weight", 4, "<Q", 2**62), f"'output.weight' has the shape [304, {2**62}]"),
        (changed("output.weight", 20, "<I", 13), "tensor 'output.weight' has the GGML type 13"),
        (changed("output.weight", 24, "<Q", 2**64 - 32), "but tensor 'output.weight' takes"),
        (changed("blk.0.ffn_down.weight", 20, "<I", 12), "q4_k needs a matrix whose rows are blocks of 256"),
        *((whole[:length], "the file is truncated") for length in range(1, whole.index(b"rope_freqs"), 37)),
    ]:
        file.write_bytes(damaged)
        assert cause in refusal(file)


def test_smollm2_gives_the_tokens_of_transformers(torch: Any) -> None:
    transformers = pytest.importorskip("transformers", reason="transformers is not installed")
    name, hub = "HuggingFaceTB/SmolLM2-135M-Instruct", pytest.importorskip("huggingface_hub")
    try:
        folder = Path(hub.snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))
    except (OSError, hub.errors.HfHubHTTPError) as error:
        pytest.skip(f"{name} cannot be downloaded: {type(error).__name__}")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    reference = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    system, questions = "You are a helpful assistant.", ["What is the capital of France?", "Why is the sky blue?"]
    prompts = [
        tokenizer.apply_chat_template(
            [{"role": "system", "content": system}, {"role": "user", "content": question}],
            add_generation_prompt=True,
            return_dict=True,
        )["input_ids"]
        for question in questions
    ]
    options = SMALL | {"max_tokens": 24, "cache_tokens": 128}
    expected = [
        reference.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=24)[0, len(prompt) :].tolist()
        for prompt in prompts
    ]
    assert [[token for token, _ in answer] for answer in serve(folder, prompts, **options)] == expected

    chat = [sys.executable, Path(__file__).parents[2] / "examples/llama/chat.py", ENGINE, *flags(options)]
    said = subprocess.run(chat, input=questions[0], capture_output=True, text=True, timeout=600, check=True).stdout
    assert said == f"> {tokenizer.decode(expected[0], skip_special_tokens=True)}\n> "
