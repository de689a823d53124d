"""Converts HuggingFaceTB/SmolLM2-360M-Instruct to a Q8_0 GGUF, for llama.cpp's server.

llama.cpp's own converter needs PyTorch. This one knows one family of models, and needs
only `gguf` and `numpy`. FOLDER holds config.json, tokenizer.json, tokenizer_config.json
and model.safetensors.

    python to_gguf.py FOLDER smol.gguf
    llama-server --model smol.gguf --host 127.0.0.1 --port 8080
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Weights = NDArray[np.float32]

FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def read_json(path: Path) -> Json:
    document: Json = json.loads(path.read_bytes())
    return document


def read_tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """Reads a safetensors file, which is a length, a JSON header, then the data."""
    file = np.memmap(path, dtype=np.uint8, mode="r")
    data_start = 8 + int.from_bytes(file[:8].tobytes(), "little")
    header: Json = json.loads(file[8:data_start].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise SystemExit(f"{name} is {entry['dtype']}; only BF16 is supported")
        start, end = entry["data_offsets"]
        # NumPy has no bfloat16, which is the upper half of a float32.
        halves = file[data_start + start : data_start + end].view("<u2")
        weights = (halves.astype(np.uint32) << 16).view(np.float32)
        yield name, weights.reshape(entry["shape"])


def pair_rotary_rows(weights: Weights, heads: int) -> Weights:
    """Hugging Face rotates the two halves of a head; llama.cpp rotates neighbours."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def write_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    heads = config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def write_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    special = {t["content"] for t in tokenizer["added_tokens"] if t["special"]}
    kinds = gguf.TokenType
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json(folder / "tokenizer_config.json")["chat_template"])


def write_weights(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, weights in read_tensors(folder / "model.safetensors"):
        new_name = names.get_name(name, try_suffixes=(".weight",))
        if new_name is None:
            raise SystemExit(f"{name} is not a tensor of a Llama model")
        if name.endswith("q_proj.weight"):
            weights = pair_rotary_rows(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = pair_rotary_rows(weights, config["num_key_value_heads"])
        if weights.ndim == 1:
            writer.add_tensor(new_name, weights)
        else:
            writer.add_tensor(new_name, gguf.quantize(weights, q8), raw_dtype=q8)


def main() -> None:
    parser = argparse.ArgumentParser(description="Convert SmolLM2 to a Q8_0 GGUF.")
    parser.add_argument("folder", type=Path, help="the model's Hugging Face folder")
    parser.add_argument("output", type=Path, help="the GGUF file to write")
    arguments = parser.parse_args()
    folder: Path = arguments.folder
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        parser.error(f"{folder} lacks {', '.join(missing)}")
    config = read_json(folder / "config.json")
    if config.get("model_type") != "llama":
        parser.error(f"{folder} does not hold a Llama model")

    writer = gguf.GGUFWriter(arguments.output, "llama")
    write_shape(writer, config)
    write_tokenizer(writer, folder, config)
    write_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
