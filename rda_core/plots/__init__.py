"""Figures, tables and sentences made from a stored run. Nothing here imports Streamlit or torch."""
