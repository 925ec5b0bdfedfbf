"""How far CPU rounding moves the models' output. Tests take their tolerances from here.

The large models run in int8, where a change in the last bit of an activation can change its
quantized value. Without VNNI, ONNX Runtime's weights also have 7 bits instead of 8. The values
below come from comparing AVX-512 VNNI, AVX2 and float32; see docs/model.md#cpu-rounding.
"""

SCORE_TOLERANCE = 0.15
"""For one input's score, on the scale from -3 to 3, unless the input is an outlier."""

MEAN_SCORE_TOLERANCE = 0.03
"""For a mean of scores, and for the difference between two clips with the same words, in which
the text encoder's rounding cancels."""

OUTLIER_FRACTION = 0.1
"""The fraction of inputs whose score may move further, because a discrete decision changes: a
recognized word, or whether a word is flagged as a likely error."""

PROBABILITY_TOLERANCE = 0.1
"""For a confidence, a gate, or an attention or feature weight."""

LOG_LIKELIHOOD_TOLERANCE = 1.5
"""For a candidate's log-likelihood ratios, in nats."""

TIME_TOLERANCE = 0.1
"""For a word's start or end, in seconds. It admits one 80 ms frame of the acoustic model."""
