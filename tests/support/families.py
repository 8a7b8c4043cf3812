"""Each accepted family as a small model folder, with its published config but for the sizes.

The classes' defaults won't do: ModernBERT's reads [CLS], where the published model reads the mean.
"""

import tokenizers
import torch
import transformers

WORDS = [f"w{number}" for number in range(40)]
_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
_BERT = _SIZES | {
    "vocab_size": 64,
    "intermediate_size": 48,
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-12,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "type_vocab_size": 2,
}
_ROBERTA = _BERT | {
    "layer_norm_eps": 1e-5,
    "max_position_embeddings": 514,
    "bos_token_id": 0,
    "pad_token_id": 1,
    "eos_token_id": 2,
    "type_vocab_size": 1,
}
_DEBERTA = _BERT | {
    "layer_norm_eps": 1e-7,
    "type_vocab_size": 0,
    "relative_attention": True,
    "max_relative_positions": -1,
    "position_biased_input": False,
    "pos_att_type": ["p2c", "c2p"],
}
PUBLISHED = {
    "bert": _BERT,
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": {
        "dim": 32,
        "n_layers": 2,
        "n_heads": 4,
        "hidden_dim": 48,
        "vocab_size": 64,
        "activation": "gelu",
        "max_position_embeddings": 512,
        "pad_token_id": 0,
        "seq_classif_dropout": 0.2,
        "sinusoidal_pos_embds": False,
    },
    "mpnet": {key: value for key, value in _ROBERTA.items() if key != "type_vocab_size"}
    | {"relative_attention_num_buckets": 32},
    "deberta": _DEBERTA,
    "deberta-v2": _DEBERTA
    | {"position_buckets": 256, "norm_rel_ebd": "layer_norm", "share_att_key": True},
    "electra": _BERT | {"embedding_size": 16},
    "modernbert": _SIZES
    | {
        "vocab_size": 64,
        "intermediate_size": 48,
        "max_position_embeddings": 8192,
        "cls_token_id": 61,
        "bos_token_id": 61,
        "sep_token_id": 62,
        "eos_token_id": 62,
        "pad_token_id": 63,
        "classifier_pooling": "mean",
        "classifier_activation": "gelu",
        "classifier_bias": False,
        "attention_bias": False,
        "mlp_bias": False,
        "norm_bias": False,
        "local_attention": 8,
        "global_attn_every_n_layers": 3,
        "global_rope_theta": 160000.0,
        "local_rope_theta": 10000.0,
    },
}
_LLAMA = _SIZES | {"vocab_size": 64, "intermediate_size": 48, "num_key_value_heads": 2}
_ENDS = {"bos_token_id": 0, "eos_token_id": 0}
DECODERS = {
    "gpt2": _ENDS | {"n_embd": 32, "n_layer": 2, "n_head": 4, "vocab_size": 64},
    "llama": _LLAMA | _ENDS | {"pad_token_id": 0, "tie_word_embeddings": True},
    "qwen3": _LLAMA | _ENDS | {"head_dim": 8},
}


def save_model(folder, family, labels=None, *, tokenizer=None, stored=torch.float32, **changes):
    """A classifier of `labels`, or else a language model, with random weights."""
    settings = (PUBLISHED | DECODERS)[family] | {"initializer_range": 0.2} | changes
    config = transformers.AutoConfig.for_model(family, **settings)
    torch.manual_seed(0)
    if labels:
        config.id2label = dict(enumerate(labels))
        model = transformers.AutoModelForSequenceClassification.from_config(config)
    elif family in DECODERS:
        model = transformers.AutoModelForCausalLM.from_config(config)
    else:
        model = transformers.AutoModelForMaskedLM.from_config(config)
    with torch.no_grad():
        # A new model's biases are zero and its norms one, which would hide losing them.
        for parameter in (p for p in model.parameters() if p.ndim == 1):
            parameter.add_(torch.randn_like(parameter) / 10)
    model.to(stored).save_pretrained(folder)
    make = _decoders_tokenizer if family in DECODERS else _tokenizer
    make(family, **tokenizer or {}).save_pretrained(folder)
    return folder


def _decoders_tokenizer(family, **settings):
    """As GPT-2's, it adds no token to a row, and has none to pad with."""
    vocabulary = {name: number for number, name in enumerate(["<end>", "<unk>", *WORDS])}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    own = {"eos_token": "<end>", "model_input_names": ["input_ids", "attention_mask"]}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **own | settings)


def _tokenizer(family, **settings):
    """Whole words, with the family's special ids, its layout of a pair, and its outputs."""
    pad = PUBLISHED[family]["pad_token_id"]
    first, sep = {0: (2, 3), 1: (0, 2), 63: (61, 62)}[pad]
    special = {"[PAD]": pad, "[CLS]": first, "[SEP]": sep}
    free = (number for number in range(64) if number not in special.values())
    names = ["[UNK]", *WORDS, *(f"[unused{number}]" for number in range(20))]
    vocabulary = special | dict(zip(names, free, strict=True))
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] [SEP] $B [SEP]" if pad == 1 else "[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[("[CLS]", first), ("[SEP]", sep)],
    )
    typed = family in ("bert", "electra", "deberta", "deberta-v2")
    own = {
        "unk_token": "[UNK]",
        "pad_token": "[PAD]",
        "cls_token": "[CLS]",
        "sep_token": "[SEP]",
        "model_input_names": ["input_ids", *["token_type_ids"] * typed, "attention_mask"],
    }
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **own | settings)
