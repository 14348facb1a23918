"""Proposals that change how a file spells its layers, and leave their meaning."""
