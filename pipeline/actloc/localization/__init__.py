"""From the scores of tracklets to tubes."""
