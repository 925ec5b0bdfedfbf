"""ASR error correction: detect misrecognized sentiment words, and rank their replacements.

This package supplies the positions and candidates for the Multimodal Sentiment Word Optimization
Module (MSWOM). `methods` holds the selectable methods; docs/corrections.md describes them.

Terms: the *hypothesis* is the transcript to correct, whether recognized or typed. A *span* is a
range of its words, and a *candidate* is a phrase that may replace a span. Words are *normalized*
(lower case, no punctuation or apostrophes). Logarithms are natural, so their unit is the nat.
"""
