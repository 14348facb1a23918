"""Giving a model other input sizes, so that every size baked into it follows.

The model is valid at its old sizes. Each axis that changes becomes a symbol with its old value,
and inference carries it forward. A constant that meets a formula of equal old value stood for it.
"""
