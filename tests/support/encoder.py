"""The real encoder that the tests train. Run as a script, this downloads what they need."""

from despur.models.choosing import FAMILIES
from despur.models.files import download

TINY = "google/bert_uncased_L-2_H-128_A-2"

if __name__ == "__main__":
    download(TINY)
    for family in FAMILIES:
        download(family.sizes[0].name, weights=False)
