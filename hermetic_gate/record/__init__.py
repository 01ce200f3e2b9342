"""What a run leaves on disk: its journal and its log. Also the merging of several."""
