"""Verdicts, tables and comparisons of stored runs. Nothing here imports Plotly or torch."""
