"""Download a SmolLM3 model from Hugging Face and write it as GGUF, for llama.cpp.

Usage: to_gguf.py REPOSITORY FILE

llama.cpp's own converter is not in its conda-forge package, and needs PyTorch.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (importing it teaches NumPy bfloat16)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import safe_open


def add_shape(out: gguf.GGUFWriter, folder: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(out: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocab = tokenizer["model"]["vocab"]
    tokens = sorted(vocab, key=vocab.get)
    kinds = [gguf.TokenType.NORMAL] * len(tokens)
    for added in sorted(tokenizer["added_tokens"], key=lambda token: token["id"]):
        tokens.append(added["content"])
        kinds.append(gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smaug-bpe")
    out.add_token_list(tokens)
    out.add_token_types(kinds)
    out.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    out.add_add_bos_token(False)
    out.add_chat_template((folder / "chat_template.jinja").read_text(encoding="utf-8"))


def add_weights(out: gguf.GGUFWriter, folder: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    # SmolLM3 names its tensors as Llama does, and older releases of gguf know only Llama.
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    for shard in sorted(folder.glob("*.safetensors")):
        with safe_open(shard, "numpy") as weights:
            for key in weights.keys():
                tensor = weights.get_tensor(key).astype(np.float32)
                if key.endswith(("q_proj.weight", "k_proj.weight")):
                    # llama.cpp rotates neighbouring rows of a head, where Transformers pairs its two halves.
                    tensor = tensor.reshape(-1, 2, half_head, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
                name = names.get_name(key, try_suffixes=(".weight",))
                if tensor.ndim == 1:
                    out.add_tensor(name, tensor)
                else:
                    out.add_tensor(name, gguf.quantize(tensor, q8), raw_dtype=q8)


def main(repository: str, path: str) -> None:
    folder = Path(snapshot_download(repository, allow_patterns=["*.json", "*.jinja", "*.safetensors"]))
    partial = Path(path + ".partial")
    out = gguf.GGUFWriter(partial, "smollm3")
    add_shape(out, folder)
    add_tokenizer(out, folder)
    add_weights(out, folder)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    partial.replace(path)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
