"""The sentiment models. `sentiment_model.py` defines their interface, `SentimentModel`.

`mswohhf_model.py` implements it with the MSWOHHF network. `network.py` assembles that network from
the paper's modules, which have one file each:

    MSWOM  Multimodal Sentiment Word Optimization Module (section 3.1)
    TAM    Transformer Aggregation Module (section 3.3)
    CAFM   Cross-Attention Fusion Module (section 3.4)
    FBAFM  Feature-Based Attention Fusion Module (section 3.5)

Section and equation numbers refer to "Heterogeneous Hierarchical Fusion Network for Multimodal
Sentiment Analysis in Real-World Environments", Electronics 2024, doi:10.3390/electronics13204137.

Axis names in the type annotations: `batch`, `token`, `word`, `slot` (a doubted word position),
`candidate`, `audio` and `video` (frames), `bottleneck` (TAM's tokens), and `av` (the audio frames
followed by the bottleneck tokens). A mask is true for data and false for padding.

The attribute names of a module's parameters, buffers and submodules are checkpoint keys. Renaming
one breaks every saved checkpoint.
"""
