"""Each job beside its peers."""
