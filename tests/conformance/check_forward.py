"""Compares the logits of quantbench-model's f32 forward pass with llama.cpp's.

Usage: check_forward.py QUANTBENCH_MODEL LLAMA_DRIVER [MODEL.gguf...]

Small random models cover each architecture and kind of RoPE scaling, and then come the given ones.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import gguf
import numpy as np

MIN_COSINE = 0.9999
HIDDEN, FEED_FORWARD, HEADS, LAYERS, VOCABULARY = 128, 224, 4, 3, 333


@dataclass
class Variant:
    name: str
    architecture: str
    kv_heads: int = 2
    head: int = HIDDEN // HEADS
    tied: bool = False
    rope_divisors: bool = False
    rope: dict[str, str | int | float] = field(default_factory=dict)


YARN: dict[str, str | int | float] = {
    "scaling.type": "yarn",
    "scaling.factor": 4.0,
    "scaling.original_context_length": 1024,
}
VARIANTS = [
    Variant("llama", "llama", kv_heads=HEADS),
    Variant("llama, Llama 3's scaling", "llama", tied=True, rope_divisors=True),
    Variant("llama, linear scaling", "llama", rope={"scaling.factor": 2.5}),
    Variant("qwen2", "qwen2", kv_heads=1, tied=True),
    Variant("qwen2, YaRN", "qwen2", rope=YARN),
    Variant("qwen3", "qwen3", head=80, rope={"freq_base": 1e6}),
    Variant("qwen3, YaRN", "qwen3", head=128, tied=True, rope=YARN),
]


def add_metadata(writer: gguf.GGUFWriter, variant: Variant) -> None:
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(VOCABULARY)
    writer.add_block_count(LAYERS)
    writer.add_context_length(4096)
    writer.add_embedding_length(HIDDEN)
    writer.add_feed_forward_length(FEED_FORWARD)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(variant.kv_heads)
    writer.add_key_length(variant.head)
    writer.add_value_length(variant.head)
    writer.add_layer_norm_rms_eps(1e-6)
    adders = {str: writer.add_string, int: writer.add_uint32, float: writer.add_float32}
    for key, value in variant.rope.items():
        adders[type(value)](f"{variant.architecture}.rope.{key}", value)


def layer_shapes(variant: Variant) -> dict[str, tuple[int, ...]]:
    queries, keys = HEADS * variant.head, variant.kv_heads * variant.head
    shapes: dict[str, tuple[int, ...]] = {
        "attn_norm.weight": (HIDDEN,),
        "attn_q.weight": (queries, HIDDEN),
        "attn_k.weight": (keys, HIDDEN),
        "attn_v.weight": (keys, HIDDEN),
        "attn_output.weight": (HIDDEN, queries),
        "ffn_norm.weight": (HIDDEN,),
        "ffn_gate.weight": (FEED_FORWARD, HIDDEN),
        "ffn_up.weight": (FEED_FORWARD, HIDDEN),
        "ffn_down.weight": (HIDDEN, FEED_FORWARD),
    }
    if variant.architecture == "qwen2":
        shapes |= {f"attn_{x}.bias": shapes[f"attn_{x}.weight"][:1] for x in "qkv"}
    if variant.architecture == "qwen3":
        shapes |= {f"attn_{x}_norm.weight": (variant.head,) for x in "qk"}
    return shapes


def write_model(path: Path, variant: Variant) -> None:
    """Weights of unit gain make attention sharp, so that a wrong position shows."""
    shapes: dict[str, tuple[int, ...]] = {
        "token_embd.weight": (VOCABULARY, HIDDEN),
        "output_norm.weight": (HIDDEN,),
    }
    if not variant.tied:
        shapes["output.weight"] = (VOCABULARY, HIDDEN)
    if variant.rope_divisors:
        shapes["rope_freqs.weight"] = (variant.head // 2,)
    for layer in range(LAYERS):
        shapes |= {f"blk.{layer}.{k}": v for k, v in layer_shapes(variant).items()}

    random = np.random.default_rng(1)
    writer = gguf.GGUFWriter(path, variant.architecture)
    add_metadata(writer, variant)
    for name, shape in shapes.items():
        if len(shape) == 2:
            values = random.standard_normal(shape) / np.sqrt(shape[1])
        else:
            values = random.uniform(-1 if "bias" in name else 0.5, 1.5, shape)
        writer.add_tensor(name, values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def run(command: list[str | Path], given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def check(name: str, model: Path, program: str, driver: str, folder: Path) -> bool:
    ids, saved = folder / "ids.txt", folder / "logits.npy"
    flags = "--configs f32 --tokens 1 --threads 1 --resident 1 --benchmark_dry_run=true"
    saving: list[str | Path] = ["--save-tokens", ids, "--save-logits", saved]
    run([program, "--model", model, *flags.split(), *saving])
    ours = np.load(saved).astype(np.float64)
    output = run([driver, "logits", model], ids.read_bytes())
    theirs = np.frombuffer(output, np.float32).reshape(ours.shape).astype(np.float64)

    # A shift of all logits changes nothing, and would flatter the cosine.
    ours, theirs = (x - x.mean(axis=1, keepdims=True) for x in (ours, theirs))
    sizes = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
    cosine = ((ours * theirs).sum(axis=1) / sizes[0] / sizes[1]).min()
    passed = cosine >= MIN_COSINE and np.allclose(sizes[0], sizes[1], rtol=0.01)
    verdict = "ok" if passed else "DIFFERS"
    print(f"{name}: lowest cosine of {len(ours)} tokens {cosine:.8f}, {verdict}")
    return bool(passed)


def main(program: str, driver: str, *models: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        folder, verdicts = Path(directory), []
        for variant in VARIANTS:
            write_model(path := folder / "random.gguf", variant)
            verdicts.append(check(variant.name, path, program, driver, folder))
        for path in map(Path, models):
            verdicts.append(check(path.name, path, program, driver, folder))
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main(*sys.argv[1:])
