"""Using a stored model: predicting, exporting and the Inspector's questions."""
