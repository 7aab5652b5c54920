"""Writes a Llama model from the Hugging Face hub as an F16 GGUF file that llama.cpp can run.

Usage: convert_model.py REPOSITORY CACHE_DIRECTORY OUT.gguf
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download


def add_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    """Adds a byte-level BPE vocabulary, split into words as SmolLM does."""
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [kinds.CONTROL if token in special else kinds.NORMAL for token in tokens]
    )
    writer.add_token_merges(
        [
            pair if isinstance(pair, str) else " ".join(pair)
            for pair in tokenizer["model"]["merges"]
        ]
    )
    writer.add_add_bos_token(False)


def add_tensors(writer: gguf.GGUFWriter, config: dict[str, Any], weights: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, stored in sorted(safetensors.deserialize(weights.read_bytes())):
        if stored["dtype"] != "BF16":
            sys.exit(f"{name} is {stored['dtype']}; only BF16 weights are converted")
        bits = np.frombuffer(stored["data"], np.uint16).astype(np.uint32) << 16
        values = bits.view(np.float32).reshape(stored["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # The hub's RoPE pairs row i of a head with row i + half; llama.cpp's pairs neighbours.
            halves = values.reshape(-1, 2, half_head, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(
            names.get_name(name, try_suffixes=(".weight",)),
            values.astype(np.float16) if values.ndim == 2 else values,
        )


def main(repository: str, cache: str, out: str) -> None:
    wanted = ["config.json", "tokenizer.json", "model.safetensors"]
    folder = Path(snapshot_download(repository, cache_dir=cache, allow_patterns=wanted))
    config = json.loads((folder / "config.json").read_bytes())

    writer = gguf.GGUFWriter(out, "llama")
    writer.add_name(repository)
    add_hyperparameters(writer, config)
    add_tokenizer(writer, json.loads((folder / "tokenizer.json").read_bytes()))
    add_tensors(writer, config, folder / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
