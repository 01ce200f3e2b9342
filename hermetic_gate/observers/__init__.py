"""What watches a round for something other than the tests' results."""
