"""The Experiment page's parts."""
