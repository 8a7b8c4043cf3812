"""The real models that the tests train. Run as a script, this downloads what they need."""

from despur.models.choosing import FAMILIES, MINI_LM
from despur.models.files import download

TINY = "google/bert_uncased_L-2_H-128_A-2"
REAL_DECODERS = ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct")

if __name__ == "__main__":
    for name in (TINY, MINI_LM, *REAL_DECODERS):
        download(name)
    for family in FAMILIES:
        download(family.sizes[0].name, weights=False)
