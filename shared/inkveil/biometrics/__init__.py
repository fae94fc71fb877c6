"""Writer embeddings, their thresholds, and the measures of how well they tell writers apart."""
