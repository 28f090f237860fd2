"""Convert SmolLM2's published weights to GGUF: convert.py WEIGHTS_FOLDER OUTPUT_FILE.

llama.cpp's own converter needs torch and is not in its conda package. set_up.sh runs this one in an
environment of its own, so gguf and numpy are not dependencies of the project.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np

HEADER_LENGTH_BYTES = 8


def describe_network(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def describe_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)


def read_tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Read by hand because numpy has no bfloat16, which is the upper half of a float32."""
    file = np.memmap(path, mode="r")
    data_start = HEADER_LENGTH_BYTES + int.from_bytes(bytes(file[:HEADER_LENGTH_BYTES]), "little")
    header = json.loads(bytes(file[HEADER_LENGTH_BYTES:data_start]))
    header.pop("__metadata__", None)
    for name, layout in header.items():
        if layout["dtype"] != "BF16":
            raise ValueError(f"{name} is {layout['dtype']}, and only BF16 is understood")
        start, end = (data_start + offset for offset in layout["data_offsets"])
        upper_halves = file[start:end].view("<u2").astype("<u4")
        yield name, (upper_halves << 16).view("<f4").reshape(layout["shape"])


def interleave_halves(weights: np.ndarray, heads: int) -> np.ndarray:
    """The published layout rotates a head's two halves together; llama.cpp rotates neighbouring rows."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def convert(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer, json.loads((folder / "tokenizer.json").read_bytes()))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in read_tensors(folder / "model.safetensors"):
        if name.endswith("q_proj.weight"):
            weights = interleave_halves(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = interleave_halves(weights, config["num_key_value_heads"])
        precision = "<f4" if weights.ndim == 1 else "<f2"  # llama.cpp wants its norms in float32.
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights.astype(precision))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
