"""Work on many cases: batches, the audit, scores and studies."""
