"""Writes two of the 32 layers of Llama 3 8B's shapes, and as small a share of its vocabulary.

Usage: make_wide_model.py SYNTHETIC_Q4_K_M.gguf OUT.gguf

The blocks are repeated from two layers of a synthetic model, of which one has more bits.
"""

import sys

import gguf
import numpy as np

HIDDEN, WIDE, HEADS, KV_HEADS, VOCABULARY = 4096, 14336, 32, 8, 128256 // 16
LAYER = {  # rows, and values in each
    "attn_norm": (HIDDEN,),
    "attn_q": (HIDDEN, HIDDEN),
    "attn_k": (HIDDEN // HEADS * KV_HEADS, HIDDEN),
    "attn_v": (HIDDEN // HEADS * KV_HEADS, HIDDEN),
    "attn_output": (HIDDEN, HIDDEN),
    "ffn_norm": (HIDDEN,),
    "ffn_gate": (WIDE, HIDDEN),
    "ffn_up": (WIDE, HIDDEN),
    "ffn_down": (HIDDEN, WIDE),
}


def main(source: str, out: str) -> None:
    donors = {tensor.name: tensor for tensor in gguf.GGUFReader(source).tensors}
    writer = gguf.GGUFWriter(out, "llama")

    def add(name: str, like: str, shape: tuple[int, ...]) -> None:
        donor = donors[f"{like}.weight"]
        byte_shape = gguf.quant_shape_to_byte_shape(shape, donor.tensor_type)
        blocks = np.resize(donor.data.view(np.uint8), byte_shape)
        writer.add_tensor(f"{name}.weight", blocks, raw_dtype=donor.tensor_type)

    writer.add_block_count(2)
    writer.add_context_length(8192)
    writer.add_embedding_length(HIDDEN)
    writer.add_feed_forward_length(WIDE)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("no_vocab")
    add("token_embd", "blk.3.ffn_up", (VOCABULARY, HIDDEN))
    add("output", "blk.0.ffn_down", (VOCABULARY, HIDDEN))
    add("output_norm", "output_norm", (HIDDEN,))
    for layer, like in enumerate((0, 3)):
        for part, shape in LAYER.items():
            add(f"blk.{layer}.{part}", f"blk.{like}.{part}", shape)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
