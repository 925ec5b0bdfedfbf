"""The pretrained text models, BERT and RoBERTa, as encoders and as masked language models."""
