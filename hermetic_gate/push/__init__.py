"""From setup to push: the view of a commit, proofs, witnesses, the hook, and the merging of shards."""
