"""Other ways to watch every pod. Each prints how many changes it has seen, at every hundredth."""
