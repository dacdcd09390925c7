"""Looking after a store: finding and fixing faults, and removing a record for good."""
