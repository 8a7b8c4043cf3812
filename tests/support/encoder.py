"""The real encoder that the tests train. Run as a script, this downloads what they need."""

from despur.models.choosing import STARTERS
from despur.models.files import download

TINY = "google/bert_uncased_L-2_H-128_A-2"

if __name__ == "__main__":
    download(TINY)
    for starter in STARTERS:
        download(starter.name, weights=False)
