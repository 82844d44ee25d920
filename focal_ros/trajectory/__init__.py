"""Embeddings that tell what is seen and from where, learned from motion without labels."""
