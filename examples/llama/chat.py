"""chat.py ENGINE [OPTION]...: talks with SmolLM2. The options go to the engine, which sees only token ids."""

import subprocess
import sys

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

folder = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"])
tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
history = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"

command = [sys.argv[1], folder, *sys.argv[2:]]
with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as engine:
    assert engine.stdin and engine.stdout
    print("> ", end="", flush=True)
    for question in sys.stdin:
        history += f"<|im_start|>user\n{question.strip()}<|im_end|>\n<|im_start|>assistant\n"
        print(*tokenizer.encode(history).ids, end="\n\n", file=engine.stdin, flush=True)
        decoder = DecodeStream(skip_special_tokens=True)
        while words := engine.stdout.readline().split():
            text = decoder.step(tokenizer, int(words[1])) or ""
            history += text
            print(text, end="", flush=True)
        history += "<|im_end|>\n"
        print("\n> ", end="", flush=True)
sys.exit(engine.returncode)
