"""The span-ranking head for coreference, after Lee et al. 2017 and 2018.

`mention_loss` and `word_features` are ours, and are meant for a small encoder. These departures
can't be turned off:
- A span reads the word on each side of it.
- There is no genre feature and no higher-order pass.
- Crossing spans are dropped only at prediction.
- A span joins the cluster with the most total probability, not that of its best link.
"""
