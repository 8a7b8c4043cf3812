"""The real models that the tests train. Run as a script, this downloads what they need."""

from despur.models.choosing import FAMILIES
from despur.models.files import download

TINY = "google/bert_uncased_L-2_H-128_A-2"
REAL_DECODERS = ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct")
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

if __name__ == "__main__":
    for name in (TINY, SENTIMENT, *REAL_DECODERS):
        download(name)
    for family in FAMILIES:
        download(family.sizes[0].name, weights=False)
