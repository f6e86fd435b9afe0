"""The Features page's parts."""
