"""The Votes page's parts."""
