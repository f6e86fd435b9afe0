"""Run folders, the stage cache and the queue. Nothing here imports torch."""
